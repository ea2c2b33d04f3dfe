import { LlmethodError } from "./errors";
import { formatIssues } from "./schema";
import type { Checked } from "./schema/types";

/** The checked value, or a `setup` error that names `what`. With `quiet`, the message gives no details. */
export function accepted<T>(checked: Checked<T>, what: string, quiet = false): T {
  if (checked.ok) return checked.value;
  const detail = quiet ? "." : `:\n${formatIssues(checked.issues)}`;
  throw new LlmethodError("setup", `${what} must fit the declared type${detail}`, { issues: checked.issues });
}
