// How runs are kept: the versions of their state, and their keys in a store.
import { checkVersion, LlmethodError } from "../errors";
import { hasCalledTools, STATE_VERSION, type CallRecord, type State } from "../run/state";
import { withOwnObjects } from "../own-objects";
import { copyJson } from "../schema/json";
import type { Encoded } from "../schema/types";
import { progressOf } from "./journal";
import { memoryStore } from "./memory";
import type { Store } from "./store";

/** The `version` of its state is the version of a saved run. */
export interface SavedRun {
  state?: State;
  /** Present once the run has finished. Its state then has only the run's own messages. */
  value?: Encoded;
}

let inMemory: Store | undefined;

/**
 * Without a `store`, the newest 10,000 resumed runs are kept in this process, for a day each. Their `ended` marks
 * stay, so that a state whose run is no longer kept is refused, and does not run its tools again.
 */
export function defaultStore(): Store {
  if (inMemory) return inMemory;
  const runs = memoryStore({ ttlMs: 24 * 60 * 60_000, maxKeys: 10_000 });
  const marks = memoryStore();
  const storeOf = (key: string): Store => (key.endsWith("/ended") ? marks : runs);
  return (inMemory = {
    ...runs,
    get: (key) => storeOf(key).get(key),
    set: (key, value, ttlMs) => storeOf(key).set(key, value, ttlMs),
    delete: (key) => storeOf(key).delete(key),
  });
}

/** How long a store keeps a run that has finished, or has failed before it called a tool. */
export const KEEP_DAYS = 7;
export const KEEP_MS = KEEP_DAYS * 24 * 60 * 60_000;

/**
 * `ended` marks a run that is over, for when it has no result; see the persistence middleware. `remote` holds the
 * state of a run whose steps another machine saves.
 */
export function keysOf(id: string): Record<"journal" | "result" | "claim" | "ended" | "remote", string> {
  const run = `run/${id}`;
  return {
    journal: `${run}/steps`,
    result: `${run}/result`,
    claim: `${run}/claim`,
    ended: `${run}/ended`,
    remote: `${run}/remote`,
  };
}

/** The `ended` mark of a run whose turn was removed from its chat. Not even its result may be given again. */
export const REWOUND = "rewound";

export async function readRun(store: Store, id: string): Promise<{ progress: SavedRun; lines: string[] }> {
  const keys = keysOf(id);
  // In this order, since a run that finishes writes its result and then deletes its journal.
  const lines = await store.read(keys.journal);
  const result = await store.get(keys.result);
  return { progress: result === undefined ? progressOf(lines) : (JSON.parse(result) as SavedRun), lines };
}

/** The state from which a run is resumed by its id. */
export async function readState(store: Store, id: string): Promise<State | undefined> {
  const remote = await store.get(keysOf(id).remote);
  return remote === undefined ? (await readRun(store, id)).progress.state : (JSON.parse(remote) as State);
}

/** For a run that another machine carries out, when it has stopped or finished. */
export function saveRemoteState(store: Store, state: State, isFinished: boolean): Promise<void> {
  const ttlMs = isFinished || canBeginAgain(state) ? KEEP_MS : undefined;
  return store.set(keysOf(state.id).remote, JSON.stringify(state), ttlMs);
}

/** Deletes a saved run. If one of its states has been resumed, a mark stays, so that none is resumed again. */
export async function deleteRun(store: Store, id: string): Promise<void> {
  const { journal, result, ended } = keysOf(id);
  if ((await readRun(store, id)).progress.state?.resumes) await store.set(ended, "");
  await Promise.all([store.delete(journal), store.delete(result)]);
}

/** A private copy of stored state in today's version, or a clear refusal. */
export function loadState(stored: unknown): State {
  const state = stored as Partial<State> | null | undefined;
  if (Number(state?.version) !== 1) checkVersion(state, STATE_VERSION, "the state");
  if (!state?.version || typeof state.id !== "string" || !Array.isArray(state.messages) || !state.slots) {
    throw new LlmethodError(
      "setup",
      "this is not a run's state. Pass the `state` of an LlmethodError or PausedError, parsed if you stored it as text.",
    );
  }
  return withOwnObjects(upgrade(copyJson(state as State)), state as State);
}

/** Stands for `CallRecord.asked`, which version 1 did not record. */
export const ASKED_IN_VERSION_1 = "version 1";

/** Version 1 had fingerprints of types, and fields of its own for what middleware now keeps in `memory`. */
type Version1 = Omit<State, "tools" | "slots"> & {
  signature?: string;
  tools?: Record<string, string>;
  chatBasis?: string;
  secrets?: string[];
  slots: Record<string, CallRecord & { gated?: true }>;
};

function upgrade(stored: State): State {
  if (Number(stored.version) === STATE_VERSION) return stored;
  const { signature, tools, chatBasis, secrets, slots, ...rest } = stored as unknown as Version1;
  const state: State = { ...rest, version: STATE_VERSION, resumes: 0, middleware: [], memory: {}, slots: {} };
  if (tools) {
    const names = Object.keys(tools);
    state.tools = names.filter((name) => !(name === "decline" && rest.settings.canDecline));
    if (state.tools.length < names.length) state.offered = names;
  }
  if (chatBasis !== undefined) state.memory["llmethod.chat"] = { basis: chatBasis };
  if (secrets) state.memory["llmethod.secrets"] = { texts: secrets, tools: [] };
  for (const [key, { gated, child, ...record }] of Object.entries(slots)) {
    state.slots[key] = {
      ...record,
      ...(gated && { needsApproval: true, asked: ASKED_IN_VERSION_1 }),
      ...(child && { child: upgrade(child) }),
    };
    // Version 1 ran a call as soon as it was approved, so one without a result had begun.
    const { decision, result } = record;
    if (gated && decision?.accept && !decision.result && !result && !child) state.slots[key].begun = true;
  }
  const repairs = state.messages.flatMap(({ role, content }, index) =>
    index > state.start && role === "user" && content.startsWith("That answer was not accepted:")
      ? [index - 1, index]
      : [],
  );
  return repairs.length > 0 ? { ...state, rejected: repairs } : state;
}

/** An unfinished run can be begun again at no risk if it has asked no person, and called only tools that are harmless. */
export function canBeginAgain(state: State, isHarmless?: (tool: string) => boolean): boolean {
  return Object.keys(state.slots).length === 0 && !hasCalledTools(state, isHarmless);
}
