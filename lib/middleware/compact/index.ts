// This file runs before every request, so it only decides whether the rest of the folder needs to be loaded.
import { memo } from "../../memo";
import type { Middleware, Request, RunContext } from "../../run/middleware";
import type { State } from "../../run/state";
import { charsOfMessage, isOverflow, knownWindow } from "../size";
import { timelineOf } from "../timeline";
import { marksOf } from "./marks";
import { DEFAULT_MAX_RESULT_CHARS, settingsOf, type CompactOptions } from "./options";

/** A conversation this short fits any hosted model, so the table of windows need not be read. */
const SURELY_FITS_CHARS = 8_000;

const load = (): typeof import("./send") => require("./send") as typeof import("./send");

/** Keeps a request small enough for the model. The run's own record stays whole. */
export const compaction: Middleware<CompactOptions> = {
  request(request, next, run) {
    if (marksOf(run.liveState)) return load().sendCompacted(request, next, run);
    // The job's own message always stays whole.
    if (request.messages.length === 1) return next(request);
    if (mayNeedCompaction(request, run)) return load().sendCompacted(request, next, run);
    return next(request).catch((error: unknown) => {
      if (!isOverflow(error, run)) throw error;
      return load().sendCompacted(request, next, run, error);
    });
  },

  tools: (run) => (marksOf(run.liveState)?.recall ? [load().recallToolOf(run)] : []),
};

/** The size of a run's first `count` messages. They are append-only, so each step adds only its own. */
const tallyOf = memo((_state: State) => ({ count: 0, chars: 0, longestResult: 0 }));

/** It errs towards true: it takes a character for as much as two tokens, which leaves room for the tools. */
function mayNeedCompaction({ system, messages, model }: Request, run: RunContext<CompactOptions>): boolean {
  const { liveState: state, options } = run;
  const tally = tallyOf(state);
  while (tally.count < messages.length) {
    const message = messages[tally.count++]!;
    tally.chars += charsOfMessage(message);
    if (message.role === "tool") tally.longestResult = Math.max(tally.longestResult, message.content.length);
  }
  if (tally.longestResult > (options.maxToolResultChars ?? DEFAULT_MAX_RESULT_CHARS)) return true;
  if (options.compact === false) return false;
  const chars = system.length + tally.chars;
  const window = chars > SURELY_FITS_CHARS ? knownWindow(model) : (model.contextWindow ?? Infinity);
  const { atTokens = Infinity } = settingsOf(options);
  return 2 * chars > Math.min(window, atTokens) || chars > (timelineOf(state).maxChars ?? Infinity);
}
