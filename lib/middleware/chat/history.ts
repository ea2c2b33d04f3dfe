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

/** What the turns of a chat add up to. Each is added once, so a new turn costs no more in a long chat. */
export class History {
  /** The turns that can be sent to a model, and their messages. */
  readonly turns: StoredTurn[] = [];
  readonly messages: Message[] = [];
  readonly paused: StoredTurn[] = [];
  readonly secrets = new Set<string>();
  readonly secretTools = new Set<string>();
  /** What the `basis` of every turn begins with. Undefined unless each turn was made on all those before it. */
  prefix: string | undefined;
  #added = 0;
  readonly #memory: Record<string, JsonObject> = {};

  /** Adds the turns that are new. `turns` must begin with those that were added before. */
  extend(turns: readonly StoredTurn[]): this {
    while (this.#added < turns.length) this.#add(turns[this.#added++]!);
    return this;
  }

  #add(turn: StoredTurn): void {
    const { status, basis, memory, secrets, secretTools } = turn;
    for (const text of secrets ?? []) this.secrets.add(text);
    for (const name of secretTools ?? []) this.secretTools.add(name);
    if (status === "intercepted") return;
    if (status === "paused") this.paused.push(turn);
    if (this.turns.length === 0) this.prefix = basis?.split(":")[0];
    if (basis !== `${this.prefix}:${this.turns.length}`) this.prefix = undefined;
    // What refers to earlier messages is ignored if the turns before it are no longer the same.
    for (const name of memory?.[AFTER] === this.messages.length ? CARRIED : ALWAYS_CARRIED)
      if (memory?.[name]) Object.assign((this.#memory[name] ??= {}), memory[name]);
    this.turns.push(turn);
    for (const message of turn.messages) this.messages.push(message);
  }

  /**
   * The memory that the turns have built up. Each holds only what changed in it, and says nothing of later turns,
   * so it stays right when those are removed. `allSent` says that every turn is sent or summarised.
   */
  carriedMemory(allSent: boolean): Record<string, JsonObject> {
    const names = allSent ? CARRIED : ALWAYS_CARRIED;
    return copyJson(
      Object.fromEntries(Object.entries(this.#memory).filter(([name]) => names.includes(name))),
    );
  }

  /** The `memory` of the next turn: whatever the run's memory has that these turns have not. */
  memoryChanges({ memory }: State, allSent: boolean): JsonObject | undefined {
    const changes: JsonObject = {};
    for (const name of allSent ? CARRIED : ALWAYS_CARRIED) {
      const changed = Object.entries((memory[name] ?? {}) as JsonObject).filter(
        ([key, value]) => JSON.stringify(value) !== JSON.stringify(this.#memory[name]?.[key]),
      );
      if (changed.length > 0) changes[name] = Object.fromEntries(changed);
    }
    if (Object.keys(changes).length === 0) return undefined;
    return copyJson({ ...changes, [AFTER]: this.messages.length });
  }
}
