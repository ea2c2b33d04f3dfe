const preset = require("llmethod/jest");

const slowSuites = ["real", "matrix", "browser", "redis", "docs", "conformance"];
const suite = process.env.SUITE;

// `npm test` needs nothing but Node. SUITE=name runs one of the folders that need more.
module.exports = {
  ...preset,
  roots: [suite ? `<rootDir>/test/${suite}` : "<rootDir>/test"],
  testMatch: ["**/*.test.ts"],
  testPathIgnorePatterns: [
    "/node_modules/",
    "/projects/",
    ...(suite ? [] : slowSuites.map((name) => `/test/${name}/`)),
  ],
  modulePathIgnorePatterns: ["/projects/"],
  maxWorkers: 2,
  testTimeout: suite ? 300_000 : 30_000,
};
