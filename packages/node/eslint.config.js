import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

const GLOBALS =
  "AbortController AbortSignal Buffer URL clearTimeout console performance process setTimeout".split(
    " ",
  );

export default defineConfig(
  js.configs.recommended,
  typescript.configs.strict,
  {
    languageOptions: {
      globals: Object.fromEntries(GLOBALS.map((name) => [name, true])),
    },
    rules: { "@typescript-eslint/no-unused-vars": ["error", { argsIgnorePattern: "^_" }] },
  },
  {
    files: ["**/*.cjs"],
    rules: { "@typescript-eslint/no-require-imports": "off" },
  },
);
