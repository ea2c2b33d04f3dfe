// Sends one step's request, and compacts it further each time that the provider refuses it as too long.
import type { LlmethodError } from "../../errors";
import type { Reply } from "../../models/model";
import type { Request } from "../../run/middleware";
import { isOverflow } from "../size";
import type { CompactRun } from "./budget";
import { Draft, type Next } from "./draft";
import { shrink } from "./shrink";

export { recallToolOf } from "./recall";

/** Each overflow about halves the next request. */
const MAX_OVERFLOWS = 8;

/** `overflow` is the error with which the provider has refused the request whole. */
export async function sendCompacted(
  request: Request,
  next: Next,
  run: CompactRun,
  overflow?: LlmethodError,
): Promise<Reply> {
  if (run.options.compact === false && overflow) throw overflow;
  const draft = new Draft(request, next, run);
  if (run.options.compact === false) return next(draft.request);
  const { window, scale } = draft.marks;
  for (let overflows = 0; overflows <= MAX_OVERFLOWS; overflows++) {
    if (overflow) draft.learnFrom(overflow);
    try {
      if (!(await shrink(draft)) && overflow) break;
      return await draft.send();
    } catch (error) {
      if (!isOverflow(error, run)) throw error;
      overflow = error;
    }
  }
  // Shorter requests did not help, so the length of the conversation was not the cause.
  Object.assign(draft.marks, { window, scale });
  throw overflow;
}
