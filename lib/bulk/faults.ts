import { LlmethodError } from "../index";

/** So many rows in a row that the provider or the setup has failed show a fault of the whole job. */
const MAX_FAULTS_IN_A_ROW = 50;

/** Tells the failure of one row from a fault that would fail them all. */
export class FaultDetector {
  #anySucceeded = false;
  #inARow = 0;

  succeeded(): void {
    this.#anySucceeded = true;
    this.#inARow = 0;
  }

  /** Notes the error of a call, and says whether the job must stop. */
  stopsJob(error: unknown): boolean {
    if (!(error instanceof LlmethodError) || (error.code !== "model" && error.code !== "setup")) return false;
    const { code, status, transient } = error;
    const keyOrQuota = status === 401 || status === 402 || (status === 429 && !transient);
    // One row can cause these too, but then others will have worked.
    const likelySetup = code === "setup" || status === 403 || status === 404;
    return keyOrQuota || (likelySetup && !this.#anySucceeded) || ++this.#inARow >= MAX_FAULTS_IN_A_ROW;
  }
}

/** Whether a row that failed in this way is unfinished, and so is tried again at the next start. */
export function isUnfinished(error: unknown): boolean {
  return (
    error instanceof LlmethodError &&
    ["model", "context", "setup", "timeout", "aborted", "paused"].includes(error.code)
  );
}
