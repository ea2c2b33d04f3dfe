/**
 * The build replaces this with a hash of our own code and declarations. They are an input to every cached
 * result, and a version number misses an install from git.
 */
export const BUILD_ID: string = "";
