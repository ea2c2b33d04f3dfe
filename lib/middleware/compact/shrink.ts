// Compaction happens rarely and in bulk, because each one makes the provider write its cache again. It tries three
// things in turn: previews in place of old results, a summary in place of old rounds, and cutting the newest.
import { charsOfMessage, sum, tokensOfMessage } from "../size";
import { timelineOf } from "../timeline";
import { USABLE_SHARE } from "./budget";
import type { Draft } from "./draft";
import { settingsOf } from "./options";
import { summarise } from "./summary";
import { isWorthClearing, PREVIEW_CHARS, WORTH_CUTTING_CHARS, type Entry } from "./view";

const DEFAULT_KEEP = 2;
/** Past this share of the room, the previews of earlier compactions shrink to their handles. */
const PREVIEWS_SHARE = 1 / 16;
/** Writing a token to the cache costs as much as reading it 12 times, so this pays for itself in four requests. */
const MIN_CLEARED_PER_REWRITTEN = 3;

const tokensOf = (entries: readonly Entry[]): number =>
  sum(entries, ({ message }) => tokensOfMessage(message));

/** The entries that compaction may change. */
const movableOf = ({ view }: Draft): Entry[] => view.entries.filter(({ pinned }) => !pinned);

/** Brings the request within its budget, if it is past that. False if nothing was changed. */
export async function shrink(draft: Draft): Promise<boolean> {
  const { tokens: before, budget, marks } = draft;
  const { summary } = marks;
  if (before > budget.tokens && draft.view.tokens.context > budget.tokens / 4)
    draft.change({ includesContext: true });
  const room = roomOf(draft);
  if (room > 0 && (draft.view.tokens.movable > room || paysToClear(draft, room))) {
    const boundary = boundaryOf(draft, room);
    clear(draft, boundary, room);
    const old = movableOf(draft).filter(({ position }) => position < boundary);
    if (tokensOf(old) > room / 3 && old.some(({ whole }) => whole)) await summarise(draft, boundary, room);
    if (draft.view.tokens.movable > room) cutToFit(draft, room * USABLE_SHARE);
  }
  if (draft.tokens === before) return false;
  await draft.run.emit({
    type: "compact",
    tokensBefore: Math.round(before * draft.scale),
    tokensAfter: Math.round(draft.tokens * draft.scale),
    text: marks.summary === summary ? undefined : marks.summary!.text,
  });
  return true;
}

/** The room for the messages that can be compacted. It is not above 0 if the rest alone fills the window. */
function roomOf({ view, tokens, budget, run }: Draft): number {
  const fixed = tokens - view.tokens.movable;
  // Where the fixed part takes most of the budget, the budget gives way, or every step would compact.
  const least = Math.min(budget.tokens / 4, (budget.window - fixed) * USABLE_SHARE);
  const room = Math.max(budget.tokens - fixed, least);
  const { maxChars = Infinity } = timelineOf(run.liveState);
  if (view.earlierChars <= maxChars) return room;
  return Math.min(room, (view.tokens.earlier * maxChars) / view.earlierChars);
}

/**
 * `atTokens` asks for a lower bill. Once a run has outgrown it, and for as long as the model has missed nothing,
 * old rounds are not carried all the way to the limit: they are compacted when they take half of the room.
 */
function paysToClear(draft: Draft, room: number): boolean {
  const { view, marks, budget } = draft;
  if (!budget.stated || marks.cleared === undefined || view.hasRecalled) return false;
  if (view.tokens.movable <= room / 2 || view.tokens.results <= room / 3) return false;
  const boundary = boundaryOf(draft, room);
  const kept = view.entries.slice(view.entries.findLastIndex(({ position }) => position < boundary) + 1);
  const cleared = view.tokens.results - tokensOf(kept.filter(({ message }) => isWorthClearing(message)));
  const rewritten = tokensOf(kept);
  const isBulk = cleared > Math.max(room / 3, MIN_CLEARED_PER_REWRITTEN * rewritten);
  return isBulk && view.tokens.movable - rewritten > room / 2;
}

/** The position from which rounds stay whole. A round is a reply, the user's messages before it, and its results. */
function boundaryOf(draft: Draft, room: number): number {
  const { keep } = settingsOf(draft.run.options);
  const { entries } = draft.view;
  /** The index of the nearest earlier message that can be compacted, or -1. */
  const before = (index: number): number => {
    do index--;
    while (index >= 0 && (entries[index]!.pinned || !entries[index]!.whole));
    return index;
  };
  let [rounds, tokens, boundary] = [0, 0, -Infinity];
  let hasReply = false;
  for (let index = before(entries.length); index >= 0; index = before(index)) {
    const { message, position } = entries[index]!;
    tokens += tokensOfMessage(message);
    hasReply ||= message.role === "assistant";
    if (!hasReply || entries[before(index)]?.message.role === "user") continue;
    const wanted = rounds < (keep ?? DEFAULT_KEEP) || (keep === undefined && tokens <= room / 8);
    if (rounds > 0 && !(wanted && tokens <= room * (keep === undefined ? 0.5 : USABLE_SHARE))) break;
    [rounds, boundary, hasReply] = [rounds + 1, position, false];
  }
  return boundary;
}

/** Puts previews in the place of old results, and of any other old message that takes half of the room. */
function clear(draft: Draft, boundary: number, room: number): void {
  const old = movableOf(draft).filter(({ position, whole }) => whole && position < boundary);
  if (old.some(({ message }) => isWorthClearing(message))) {
    const { cleared = -Infinity, handlesOnly = -Infinity } = draft.marks;
    const previews = old.filter(
      ({ position, whole }) => position >= handlesOnly && position < cleared && isWorthClearing(whole!),
    );
    draft.change({
      cleared: boundary,
      ...(tokensOf(previews) > room * PREVIEWS_SHARE && { handlesOnly: cleared }),
    });
  }
  const huge = old.filter(({ message }) => message.role !== "tool" && tokensOfMessage(message) > room / 2);
  shorten(draft, huge, PREVIEW_CHARS);
}

/** Cuts the longest messages to one length, the greatest at which all fit. */
function cutToFit(draft: Draft, room: number): void {
  const movable = movableOf(draft);
  const tokensAt = (chars: number): number =>
    sum(
      movable,
      ({ message }) => tokensOfMessage(message) * Math.min(1, chars / (charsOfMessage(message) || 1)),
    );
  let chars = movable.reduce((most, { message }) => Math.max(most, charsOfMessage(message)), 0);
  while (chars > PREVIEW_CHARS && tokensAt(chars) > room) chars = Math.floor(chars * 0.9);
  const cuttable = movable.filter(({ whole }) => whole);
  shorten(draft, cuttable, Math.max(chars, PREVIEW_CHARS));
}

function shorten(draft: Draft, entries: readonly Entry[], chars: number): void {
  const longer = entries.filter(({ message }) => {
    // The arguments of a call must stay valid JSON, so they are never cut.
    const size = message.role === "assistant" ? message.content.length : charsOfMessage(message);
    return size > chars + WORTH_CUTTING_CHARS;
  });
  if (longer.length === 0) return;
  const added = Object.fromEntries(longer.map(({ position }) => [position, chars]));
  draft.change({ shortened: { ...draft.marks.shortened, ...added } });
}
