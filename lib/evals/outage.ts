import { LlmethodError } from "../index";
import { messageOf } from "../internal";
import type { CaseResult } from "./report";

/** A model of the user's own throws errors that say nothing of their cause. So many in a row are an outage. */
const MAX_UNEXPLAINED = 3;
const MAX_CAUSES = 10;
/** If every case ends with one of these, there was nothing to measure. */
const NO_ANSWER = ["model", "timeout", "paused", "metric", "handler"];

/** Our errors among an error and its causes, since a tool or a function may wrap one. */
function ownErrorsIn(error: unknown): LlmethodError[] {
  const chain = [error];
  while (chain.length < MAX_CAUSES) chain.push((chain.at(-1) as Error | undefined)?.cause);
  return chain.filter((each) => each instanceof LlmethodError);
}

/** The key, the quota, the server or the setup is at fault, and not the case. */
function isOutage({ code, transient, status = 0 }: LlmethodError): boolean {
  return (
    code === "setup" || transient === true || (code === "model" && [401, 402, 403, 404, 429].includes(status))
  );
}

/** Tells an outage, which says nothing of a method's quality, from the failure of a case. */
export class OutageDetector {
  /** What to reject with, once there is an outage. */
  error: LlmethodError | undefined;
  #unexplained = 0;

  /** `place` begins the error's message. */
  constructor(private readonly place: string) {}

  /** Takes what a case threw, or undefined if it threw nothing. */
  note(thrown: unknown, index: number): void {
    const errors = ownErrorsIn(thrown);
    const outage = errors.find(isOutage);
    const unexplained = errors.find(({ code, transient }) => code === "model" && transient === undefined);
    this.#unexplained = unexplained ? this.#unexplained + 1 : 0;
    if (outage) this.#found(`case ${index + 1} could not be run, so there is no score.`, outage);
    else if (this.#unexplained >= MAX_UNEXPLAINED)
      this.#found(`every call failed for ${MAX_UNEXPLAINED} cases in a row.`, unexplained!);
  }

  /** One case whose own code throws is only a failed case. */
  finish(results: CaseResult[]): void {
    if (!results.every(({ error }) => error && NO_ANSWER.includes(error.code))) return;
    const { code, message } = results[0]!.error!;
    const ofModel = code === "model" || code === "timeout";
    if (ofModel || results.length > 1)
      this.error ??= new LlmethodError(
        ofModel ? code : "setup",
        `${this.place} every call failed. ${message}`,
      );
  }

  #found(finding: string, cause: LlmethodError): void {
    const { code, status, transient, retryAfterMs } = cause;
    const message = `${this.place} ${finding} ${messageOf(cause)}`;
    this.error ??= new LlmethodError(code, message, { status, transient, retryAfterMs, cause });
  }
}
