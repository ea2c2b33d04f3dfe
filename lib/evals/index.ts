export type { Case } from "./cases";
export { compare, RegressionError, type Comparison, type Difference, type Pair } from "./compare";
export type { CaseRun, Metric, Verdict } from "./metrics";
export { optimize, type OptimizeOptions, type Trial } from "./optimize";
export { Report, type CaseResult, type Grade } from "./report";
export { saveEvents } from "./save-events";
export { score, type FunctionScoreOptions, type ScoreOptions } from "./score";
