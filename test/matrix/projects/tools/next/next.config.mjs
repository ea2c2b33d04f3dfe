import { dirname } from "node:path";

export default {
  turbopack: {
    // Where this project's packages are installed.
    root: dirname(import.meta.dirname),
    rules: {
      "*.{ts,tsx}": { condition: { not: "foreign" }, loaders: ["llmethod/loader"] },
      "storage.js": { loaders: ["llmethod/loader"] },
    },
  },
};
