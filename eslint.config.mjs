import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import tseslint from "typescript-eslint";
import imports from "./scripts/lint/imports.mjs";

export default defineConfig(
  { ignores: ["**/dist/", "**/.next/", "bench/generated/"] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    // Optional peers and slow imports load on first use, through require().
    rules: { "@typescript-eslint/no-require-imports": "off" },
  },
  {
    files: ["lib/**/*.ts", "transformer/**/*.ts", "cli/**/*.ts"],
    plugins: { imports },
    rules: {
      "imports/no-cycle": "error",
      "imports/layers": "error",
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true, argsIgnorePattern: "^_" }],
    },
  },
  {
    // The parameters of an empty @llm method are read by the model.
    files: ["test/**", "examples/**", "bench/**"],
    languageOptions: { globals: globals.jest },
    rules: { "@typescript-eslint/no-unused-vars": ["error", { args: "none", ignoreRestSiblings: true }] },
  },
  { files: ["lib/**/*.ts"], rules: { "no-restricted-imports": ["error", "typescript"] } },
);
