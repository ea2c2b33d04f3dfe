// What a new turn gets from the turns before it.
import type { Message } from "../../models/model";
import type { State } from "../../run/state";
import { copyJson } from "../../schema/json";
import type { JsonObject } from "../../schema/types";
import { charsOfMessage, sum } from "../size";
import type { StoredTurn } from "./stored";

/** The middleware whose memory a chat carries on. Each one's memory is an object whose keys are never deleted. */
const CARRIED = ["llmethod.compact", "llmethod.toolSearch", "llmethod.tools"];
/** The memory that does not refer to earlier messages, and so holds whichever of them are sent. */
const ALWAYS_CARRIED = ["llmethod.tools"];
/** In a turn's `memory`: how many messages came before the turn when it was made. */
const AFTER = "llmethod.after";

export function messagesOf(turns: readonly StoredTurn[]): Message[] {
  // This runs over the whole chat in each turn, and `flatMap` is several times slower.
  const all: Message[] = [];
  for (const { messages } of turns) for (const message of messages) all.push(message);
  return all;
}

/**
 * The turns to send where none can be summarised. Each time that they pass `maxChars`, the oldest go until half is
 * left, so that requests begin alike between times. A turn that is too long by itself is passed over.
 */
export function newestTurns(turns: readonly StoredTurn[], maxChars: number): StoredTurn[] {
  const sized = turns
    .map((turn) => ({ turn, chars: sum(turn.messages, charsOfMessage) }))
    .filter(({ chars }) => chars <= maxChars);
  let [first, total] = [0, 0];
  for (const [index, { chars }] of sized.entries()) {
    total += chars;
    if (total > maxChars) while (first < index && total > maxChars / 2) total -= sized[first++]!.chars;
  }
  return sized.slice(first).map(({ turn }) => turn);
}

/**
 * The memory that these turns have built up. Each holds only what changed in it, and says nothing of later turns,
 * so it stays right when those are removed. What refers to earlier messages is ignored if the turns before it are no
 * longer the same, or unless `allSent`, which says that every turn is sent or summarised.
 */
export function carriedMemory(turns: readonly StoredTurn[], allSent: boolean): Record<string, JsonObject> {
  const carried: Record<string, JsonObject> = {};
  let after = 0;
  for (const { memory, messages } of turns) {
    const names = allSent && memory?.[AFTER] === after ? CARRIED : ALWAYS_CARRIED;
    if (memory)
      for (const name of names) if (memory[name]) Object.assign((carried[name] ??= {}), memory[name]);
    after += messages.length;
  }
  return copyJson(carried);
}

/** The `memory` of a turn that follows `turns`: whatever the run's memory has that theirs has not. */
export function memoryChanges(
  turns: readonly StoredTurn[],
  { memory }: State,
  allSent: boolean,
): JsonObject | undefined {
  const names = allSent ? CARRIED : ALWAYS_CARRIED;
  if (!names.some((name) => memory[name])) return undefined;
  const carried = carriedMemory(turns, allSent);
  const changes: JsonObject = {};
  for (const name of names) {
    const changed = Object.entries((memory[name] ?? {}) as JsonObject).filter(
      ([key, value]) => JSON.stringify(value) !== JSON.stringify(carried[name]?.[key]),
    );
    if (changed.length > 0) changes[name] = Object.fromEntries(changed);
  }
  if (Object.keys(changes).length === 0) return undefined;
  return copyJson({ ...changes, [AFTER]: sum(turns, ({ messages }) => messages.length) });
}
