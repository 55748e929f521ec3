import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import ts from "typescript-eslint";

const PARSE_MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"];

export default defineConfig(globalIgnores(["eslint.config.js"]), js.configs.recommended, {
  extends: [ts.configs.strictTypeChecked],
  languageOptions: { parserOptions: { project: true, tsconfigRootDir: import.meta.dirname } },
  rules: {
    "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
    // Message content stays text.
    "no-restricted-properties": ["error", ...PARSE_MARKUP.map((property) => ({ property }))],
    // tsc knows the globals.
    "no-undef": "off",
  },
});
