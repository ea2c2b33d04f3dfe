// How large a run's requests may be.
import type { RunContext } from "../../run/middleware";
import { knownWindow } from "../size";
import type { ToolSearchOption } from "../tool-search";
import { marksOf } from "./marks";
import { settingsOf, type CompactOptions } from "./options";

export type CompactRun = RunContext<CompactOptions & ToolSearchOption>;

/** The rest of the window is for the reply, and for the error of our estimate. */
export const USABLE_SHARE = 0.8;

/** In estimated tokens. */
export interface Budget {
  window: number;
  /** The size that a request must not pass. */
  tokens: number;
  /** `atTokens` has set that size, and not the window. */
  stated: boolean;
}

/** The window of the run's model in the provider's tokens, from the table or from an overflow. */
export function windowFor({ model, liveState }: CompactRun): number {
  const learned = marksOf(liveState)?.window;
  return learned?.model === model.id ? learned.tokens : knownWindow(model);
}

export function budgetOf(run: CompactRun, maxTokens = 0): Budget {
  const window = windowFor(run);
  const usable = Math.min(window * USABLE_SHARE, Math.max(window / 2, window - maxTokens));
  const { atTokens = Infinity } = settingsOf(run.options);
  const scale = marksOf(run.liveState)?.scale ?? 1;
  return { window: window / scale, tokens: Math.min(usable, atTokens) / scale, stated: atTokens < usable };
}

export function clamp(value: number, { least, most }: { least: number; most: number }): number {
  return Math.floor(Math.max(least, Math.min(most, value)));
}
