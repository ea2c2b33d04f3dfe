import type { Analysis } from "../analyser/analysis";
import { EMPTY_BODY_CODES, isEmptyBodyDiagnostic } from "../analyser/empty-bodies";

/** The compiler's ways of saying that a decorator does not fit, as when it lacks its parentheses. */
const MISFIT_CODES = [1241, 1270, 1329];

export const SUPERSEDED_CODES: ReadonlySet<number> = new Set([...EMPTY_BODY_CODES, ...MISFIT_CODES]);

/** Whether a compiler's error is due to an empty body, or to a decorator whose fault we name ourselves. */
export function isSuperseded(analysis: Analysis, code: number, position: number): boolean {
  if (!MISFIT_CODES.includes(code)) return isEmptyBodyDiagnostic(analysis, code, position);
  return analysis.problems.some(({ start, length }) => start <= position && position < start + length);
}
