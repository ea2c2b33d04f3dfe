import type { State } from "../../run/state";

export const COMPACT_MEMORY = "llmethod.compact";

/**
 * What compaction has decided, by the positions of messages (see timeline.ts). Each request is made from the
 * whole record and these, so it begins as the last one did until they change. A chat carries them from turn to turn.
 */
export type Marks = {
  /** The name of the recall tool, once it is on offer. */
  recall?: string;
  /** Thinking data before this position was signed for a request that has since changed. */
  changed?: number;
  /** Large tool results before this position are previews. */
  cleared?: number;
  /** Of those before this position, only the handle is left. */
  handlesOnly?: number;
  /** How many characters are shown of single messages that were too long. */
  shortened?: Record<number, number>;
  /** It stands for the messages before `end`, except for the job's own message at `job`. */
  summary?: { text: string; end: number; job?: number };
  /** The `context` option is so long that it is compacted too, as an earlier conversation would be. */
  includesContext?: true;
  /** The provider's count of tokens, divided by our estimate. */
  scale?: number;
  /** What an overflow has taught. */
  window?: { model: string; tokens: number };
};

export function marksOf({ memory }: State): Marks | undefined {
  return memory[COMPACT_MEMORY] as Marks | undefined;
}

/** How many of a conversation's first messages will never be sent again. */
export function summarisedCount({ summary }: Marks = {}): number {
  return summary ? Math.max(0, Math.floor(summary.job ?? summary.end)) : 0;
}
