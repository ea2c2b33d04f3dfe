export { argumentsCodec, userArgumentsCodec } from "./arguments";
export { formatIssues } from "./issues";
export { Media } from "./media";
export { resultCodec, resultType } from "./result";
export { valueCodec } from "./value";
