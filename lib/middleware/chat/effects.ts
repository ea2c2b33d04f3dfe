// Removing turns from a chat does not undo what their tools did.
import { newId } from "../../hash";
import type { Call, Message, ToolMessage } from "../../models/model";
import type { ToolSet } from "../../tool/toolset";
import { EFFECTS_STAND, MAY_HAVE_RUN, type Effect, type StoredTurn } from "./stored";

const WITHDRAWN = "[The user withdrew some messages here. The tool calls that they led to are shown next.]";
const STANDING = "[Those calls have had their effects. I will not repeat them unless I am asked to.]";

/** For `StoredTurn.readOnly`. */
export function readOnlyCalls(messages: readonly Message[], tools: ToolSet): string[] | undefined {
  const names = messages.flatMap((message) =>
    message.role === "tool" && tools.get(message.name)?.parts.readOnly ? message.name : [],
  );
  return names.length > 0 ? [...new Set(names)] : undefined;
}

/** Whether a call's error says that it may have changed something all the same. */
export const admitsEffect = (error: string): boolean =>
  error.includes(MAY_HAVE_RUN) || error.includes(EFFECTS_STAND);

const mayHaveRun = ({ isError, content }: ToolMessage): boolean => !isError || admitsEffect(content);

/** The calls of a turn that may have changed something, each with its result. */
export function effectsOf({ messages, readOnly, nested = [] }: StoredTurn): Effect[] {
  let calls: readonly Call[] = [];
  const own = messages.flatMap((message) => {
    if (message.role === "assistant") calls = message.calls ?? [];
    if (message.role !== "tool" || !mayHaveRun(message) || readOnly?.includes(message.name)) return [];
    const call = calls.find(({ id }) => id === message.callId);
    return call ? { call, result: message } : [];
  });
  return [...own, ...nested];
}

export function asRounds(effects: readonly Effect[]): Message[] {
  return effects.flatMap(({ call, result }): Message[] => [
    { role: "assistant", content: "", calls: [call] },
    result,
  ]);
}

/** A turn that tells the model of the effects of turns that were removed, if they had any. */
export function standingEffects(removed: readonly StoredTurn[]): StoredTurn | undefined {
  const rounds = asRounds(removed.flatMap(effectsOf));
  if (rounds.length === 0) return undefined;
  const all = (key: "secrets" | "secretTools"): string[] | undefined =>
    removed.some((turn) => turn[key]) ? [...new Set(removed.flatMap((turn) => turn[key] ?? []))] : undefined;
  return {
    id: newId(),
    origin: "rewind",
    messages: [{ role: "user", content: WITHDRAWN }, ...rounds, { role: "assistant", content: STANDING }],
    secrets: all("secrets"),
    secretTools: all("secretTools"),
  };
}
