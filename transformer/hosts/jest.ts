import path from "node:path";
import transformer from "./jest-transformer";

const typescript = "\\.(?:[cm]?ts|tsx)$";

// With --watch --runInBand, jest keeps results in memory for as long as a file and the config are unchanged,
// and asks for no cache key. So when an imported type changes, the config must.
const options = {
  get generation(): number {
    return transformer.generation();
  },
};

/** The jest preset: `preset: "llmethod/jest"`. */
const preset: Record<string, unknown> = {
  transform: { [typescript]: [path.join(__dirname, "jest-transformer.js"), options] },
  resolver: path.join(__dirname, "jest-resolver.js"),
  dependencyExtractor: path.join(__dirname, "jest-dependencies.js"),
  // Compiled copies of the tests would run a second time.
  testPathIgnorePatterns: ["/node_modules/", "<rootDir>/dist/"],
  moduleFileExtensions: ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "json", "node"],
};

export = preset;
