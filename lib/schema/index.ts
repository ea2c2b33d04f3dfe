export { argumentsCodec, userArgumentsCodec } from "./codec/arguments";
export { formatIssues, withoutData, withoutValues } from "./codec/issues";
export { Media } from "./media";
export { resultCodec, resultType } from "./codec/result";
export { valueCodec } from "./codec/value";
