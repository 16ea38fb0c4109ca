// One flat folder, which the host's build puts in the binary.

import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";

export default defineConfig({
  resolve: { alias: { "#report": fileURLToPath(new URL("../../runtime/views/src/report/assets", import.meta.url)) } },
  build: { assetsDir: "", modulePreload: { polyfill: false }, reportCompressedSize: false },
});
