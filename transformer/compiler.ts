// The build replaces this module with one bundle of these packages, which loads from V8's code cache. That gives the
// analyser a compiler of its own, whatever the user has installed, and typescript-json-schema runs on the same one.
export { default as ts } from "typescript";
export { JsonSchemaGenerator, getDefaultArgs } from "typescript-json-schema";
export { parse as lexExports } from "cjs-module-lexer";
