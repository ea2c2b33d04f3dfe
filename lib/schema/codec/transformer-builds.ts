// class-transformer's storage, in each build that a bundler may choose. A bundle has one instance of each file, so
// one of these is the storage that the program's decorators use. Each gives undefined if the package is not there.
// Bun accepts a missing package only where the `require` itself stands inside `try`.

export function commonJs(): unknown {
  try {
    return require("class-transformer/cjs/storage.js");
  } catch {
    return undefined;
  }
}

export function es5(): unknown {
  try {
    return require("class-transformer/esm5/storage.js");
  } catch {
    return undefined;
  }
}

export function es2015(): unknown {
  try {
    return require("class-transformer/esm2015/storage.js");
  } catch {
    return undefined;
  }
}
