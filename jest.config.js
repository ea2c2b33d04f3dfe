const preset = require("llmethod/jest");

const slowSuites = ["real", "matrix", "browser", "redis", "docs", "conformance"];
const suite = process.env.SUITE;

// package.json passes --no-opt, since each test file ends before optimising its code would pay.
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
  testEnvironment: "<rootDir>/test/support/environment.js",
  // Reading a global in jest's sandbox is slow, so each module gets as parameters those that no test replaces.
  sandboxInjectedGlobals: [
    ...["Array", "Boolean", "JSON", "Map", "Math", "Number", "Object", "Reflect", "Set", "String", "Symbol"],
    ...["WeakMap", "Float32Array", "Float64Array", "Int32Array", "Uint8Array"],
  ],
  // One more than a small machine has cores, since tests also wait for timers and child processes.
  maxWorkers: 3,
  testTimeout: suite ? 300_000 : 30_000,
};
