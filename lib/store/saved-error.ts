import { detailsOf, LlmethodError, messageOf, type ErrorCode, type ErrorDetails } from "../errors";
import { asJson } from "../schema/json";

/** An error as JSON, for another process or a later start. It has no cause, state or messages. */
export interface SavedError extends ErrorDetails {
  /** Absent for an error from the user's own code, such as `check`. */
  code?: ErrorCode;
  message: string;
}

export function savedError(error: unknown): SavedError {
  if (!(error instanceof LlmethodError)) return { message: messageOf(error) };
  return asJson({ ...detailsOf(error), code: error.code, message: error.message }) as object as SavedError;
}

export function restoredError({ code, message, ...details }: SavedError): Error {
  return code ? new LlmethodError(code, message, details) : new Error(message);
}
