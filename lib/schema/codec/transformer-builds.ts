// class-transformer's storage, in each build that a bundler may choose. A bundle has one instance of each file, so
// one of these is the storage that the program's decorators use. They throw if the package is not there.
export const commonJs = (): unknown => require("class-transformer/cjs/storage.js");
export const es5 = (): unknown => require("class-transformer/esm5/storage.js");
export const es2015 = (): unknown => require("class-transformer/esm2015/storage.js");
