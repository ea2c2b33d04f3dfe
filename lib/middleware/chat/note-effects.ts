// A turn's own messages do not show what its nested runs did, and are lost if its process dies.
import { ToolError } from "../../errors";
import type { RunEvent } from "../../events";
import { digest } from "../../hash";
import type { Middleware, OpenCall, RunContext, ToolCall } from "../../run/middleware";
import type { State } from "../../run/state";
import { encodeHookValue } from "../../tool/call";
import { toolContent } from "../../tool/tool";
import { secretsOf } from "../secrets";
import { admitsEffect } from "./effects";
import { HAS_RUN, MAY_HAVE_RUN, type Effect } from "./stored";

/** In the memory of a run that is a turn of a chat: the effects of its nested runs, by the id of each call. */
const MEMORY = "llmethod.effects";

type WriteDraft = (callId: string, effect: Effect | undefined) => Promise<void>;
const draftWriters = new WeakMap<State, WriteDraft>();

const nestedIn = ({ memory }: State): Record<string, Effect> | undefined =>
  memory[MEMORY] as unknown as Record<string, Effect> | undefined;

export const nestedEffects = (state: State): Effect[] => Object.values(nestedIn(state) ?? {});

/** Has a run note its nested effects, also after it is resumed without its chat. `writeDraft` gets its own too. */
export function beginNoting(state: State, writeDraft: WriteDraft): void {
  state.memory[MEMORY] ??= {};
  draftWriters.set(state, writeDraft);
}

/** Notes a call that may change something, before it begins, in each turn that it is part of. */
export const noteEffects: Middleware = {
  tool(call, next, run) {
    const tool = run.conversation.tools.get(call.name);
    if (!tool || tool.parts.readOnly) return next(call);
    const turns = run.lineage.filter(
      (each) => draftWriters.has(each.liveState) || (each !== run && nestedIn(each.liveState)),
    );
    const noting = (pass: typeof next, turn: RunContext): typeof next => {
      const keepsResult = turn === run && !tool.parts.handoff;
      return (passed) => callNoted(passed, pass, { run, turn, keepsResult });
    };
    return turns.reduce(noting, next)(call);
  },
};

async function callNoted(
  call: ToolCall,
  next: (call: ToolCall) => Promise<unknown>,
  { run, turn, keepsResult }: { run: RunContext; turn: RunContext; keepsResult: boolean },
): Promise<unknown> {
  const open = run.call(call.id);
  const nested = turn === run ? undefined : nestedIn(turn.liveState);
  // A run that is resumed or starts over makes the same call again.
  const earlier = nested?.[call.id];
  async function note(effect: Effect | undefined): Promise<void> {
    if (nested && effect) nested[call.id] = effect;
    else delete nested?.[call.id];
    await draftWriters.get(turn.liveState)?.(call.id, effect);
  }
  // The first note errs on the safe side, so the call need neither wait for its correction nor fail with it.
  const correct = (effect: Effect | undefined): void => void note(effect).catch(() => undefined);

  await open.race(note(effectOf(call, MAY_HAVE_RUN, run)));
  // After a crash, the turn is made again from the saved run.
  if (nested) await run.save();
  try {
    const value = await next(call);
    const heard = keepsResult ? toolContent(value, encodeHookValue(value, open.result)).content : HAS_RUN;
    correct(effectOf(call, heard, run));
    return value;
  } catch (error) {
    if (hadNoEffect(open, error)) correct(earlier);
    throw error;
  }
}

function hadNoEffect({ pending, record }: OpenCall, error: unknown): boolean {
  if (error instanceof ToolError) return !admitsEffect(error.message);
  return pending !== undefined || (record.needsApproval === true && !record.begun);
}

/** Secrets are hidden as they are in events. The id is shortened, since providers limit its length. */
function effectOf({ id, name, args }: ToolCall, result: string, run: RunContext): Effect {
  const event = { type: "toolEnd", name, args, result };
  const shown = secretsOf(run).redactEvent(event as unknown as RunEvent) as unknown as typeof event;
  const callId = digest(id);
  return {
    call: { id: callId, name, arguments: JSON.stringify(shown.args) },
    result: { role: "tool", callId, name, content: shown.result },
  };
}
