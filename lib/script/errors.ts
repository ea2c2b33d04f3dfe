import { LlmethodError } from "../index";

export function setupError(message: string, details?: { cause: unknown }): LlmethodError {
  return new LlmethodError("setup", message, details);
}

/** An error at a place in a script. */
export function scriptError(
  file: string | undefined,
  line: number | undefined,
  problem: string,
): LlmethodError {
  return setupError(`${[file, line && `line ${line}`].filter(Boolean).join(", ")}: ${problem}`);
}
