// class-transformer's storage, in each build that a bundler may choose. A bundle has one instance of each file, so
// one of these is the storage that the program's decorators use. Each gives undefined if the package is not there.
// Bun accepts a missing package only where the `require` itself stands inside `try`.

/** The global list to which our bundler plugins have each storage add itself. */
export const BUNDLED_STORAGES = "~llmethod.storages";

/** The static property in which the transformer puts the `Exclusions` that are written in a class. */
export const EXCLUSIONS = "~llmethod.exclusions";

export interface Exclusions {
  /** The class itself has `@Exclude()`. */
  all: boolean;
  excluded: string[];
  exposed: string[];
}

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
