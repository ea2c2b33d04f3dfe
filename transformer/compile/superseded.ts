import type { Analysis } from "../analyser/analysis";

/** No value is returned; a parameter is unused; a whole destructured parameter is unused. */
const EMPTY_BODY_CODES = [2355, 6133, 6198];

/** The compiler's ways of saying that a decorator does not fit, as when it lacks its parentheses. */
const MISFIT_CODES = [1241, 1270, 1329];

export const SUPERSEDED_CODES: ReadonlySet<number> = new Set([...EMPTY_BODY_CODES, ...MISFIT_CODES]);

/** Whether a compiler's error is due to an empty body, or to a decorator whose fault we name ourselves. */
export function isSuperseded({ emptyBodies, problems }: Analysis, code: number, position: number): boolean {
  if (EMPTY_BODY_CODES.includes(code))
    return emptyBodies.some(({ start, end }) => start <= position && position < end);
  return (
    MISFIT_CODES.includes(code) &&
    problems.some(({ start, length }) => start <= position && position < start + length)
  );
}
