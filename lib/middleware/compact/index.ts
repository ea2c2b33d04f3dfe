// This file runs before every request, so it only decides whether the rest of the folder needs to be loaded.
import type { Middleware, Request, RunContext } from "../../run/middleware";
import { charsOfMessage, isOverflow, knownWindow } from "../size";
import { timelineOf } from "../timeline";
import { marksOf } from "./marks";
import { DEFAULT_MAX_RESULT_CHARS, settingsOf, type CompactOptions } from "./options";

/** A conversation this short fits any hosted model, so the table of windows need not be read. */
const SURELY_FITS_CHARS = 8_000;

const load = (): typeof import("./compactor") => require("./compactor") as typeof import("./compactor");

/** Keeps a request small enough for the model. The run's own record stays whole. */
export const compaction: Middleware<CompactOptions> = {
  request(request, next, run) {
    // The job's own message always stays whole.
    if (request.messages.length === 1 && !marksOf(run.liveState)) return next(request);
    if (mayNeedCompaction(request, run)) return load().sendCompacted(request, next, run);
    return next(request).catch((error: unknown) => {
      if (!isOverflow(error, run)) throw error;
      return load().sendCompacted(request, next, run, error);
    });
  },

  tools: (run) => (marksOf(run.liveState)?.recall ? [load().recallToolOf(run)] : []),
};

/** It errs towards true: it takes a character for as much as two tokens, which leaves room for the tools. */
function mayNeedCompaction({ system, messages, model }: Request, run: RunContext<CompactOptions>): boolean {
  const { liveState: state, options } = run;
  if (marksOf(state)) return true;
  const { maxToolResultChars = DEFAULT_MAX_RESULT_CHARS } = options;
  let chars = system.length;
  for (const message of messages) {
    if (message.role === "tool" && message.content.length > maxToolResultChars) return true;
    chars += charsOfMessage(message);
  }
  if (options.compact === false) return false;
  const window = chars > SURELY_FITS_CHARS ? knownWindow(model) : (model.contextWindow ?? Infinity);
  const { atTokens = Infinity } = settingsOf(options);
  return 2 * chars > Math.min(window, atTokens) || chars > (timelineOf(state).maxChars ?? Infinity);
}
