// The strict rules, and none of the ways in which text becomes markup.

import js from "@eslint/js";
import ts from "typescript-eslint";

const markup = "/^(innerHTML|outerHTML|insertAdjacentHTML|dangerouslySetInnerHTML)$/";

export default [
  { ignores: ["dist"] },
  js.configs.recommended,
  ...ts.configs.strict,
  { rules: { "no-undef": "off", "no-restricted-syntax": ["error", `[name=${markup}]`] } },
];
