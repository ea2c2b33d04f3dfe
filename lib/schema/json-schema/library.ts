// What we use of this package, which loads on first use.
export { dereference, format, Validator } from "@cfworker/json-schema";
