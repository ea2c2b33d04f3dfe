import { LlmethodError } from "../../errors";

/** The error for a schema that a user gave at run time. `path` is the place in it. */
export function badSchema(path: string, problem: string, cause?: unknown): LlmethodError {
  return new LlmethodError("setup", `The schema is not valid${path && ` at ${path}`}: ${problem}.`, {
    cause,
  });
}
