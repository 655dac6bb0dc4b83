const js = require("@eslint/js");
const typescript = require("typescript-eslint");

module.exports = [
  { ignores: ["bin/", "dist/", "sdk/"] },
  js.configs.recommended,
  ...typescript.configs.strict.map((config) => ({ ...config, files: ["**/*.ts"] })),
];
