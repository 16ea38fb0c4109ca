// Lints the report's scripts, with the tools that .ci/install-peers installs.

import { createRequire } from "node:module";

const peer = createRequire(`${process.env.TROUPE_TEST_PEERS}/`);

export default [
  peer("@eslint/js").configs.recommended,
  {
    languageOptions: { globals: { document: "readonly", process: "readonly" } },
    rules: {
      eqeqeq: ["error", "smart"],
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "A run's text must never be parsed as markup.",
        })),
      ],
    },
  },
];
