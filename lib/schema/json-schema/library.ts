// The only import of this package, so that a bundle which has no use for it can leave it out.
export { dereference, format, Validator } from "@cfworker/json-schema";
