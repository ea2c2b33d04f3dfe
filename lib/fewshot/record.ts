import { membersOf } from "../decorators/store";
import { unwrap, withOptions } from "../options/with-options";
import type { ToolMessage } from "../models/model";
import type { RunEvent } from "../events";
import { outcomeOf, ownTool, withMedia, type StoredCall, type StoredExample } from "./example";

/** A view of `target` whose events go to `events`, as well as to the user's own listeners. */
export function observed<T extends object>(target: T, events: RunEvent[]): T {
  const listener = Object.assign((event: RunEvent) => void events.push(event), { live: false });
  return withOptions(target, { onEvent: listener });
}

/**
 * An example for each outermost `@llm` call in `events` that gave a result. Events are the source because they
 * hold repaired values, and neither a provider's private data nor a sensitive answer.
 */
export function examplesIn(target: object, events: readonly RunEvent[]): StoredExample[] {
  const runs = new Map<string, RunEvent[]>();
  for (const event of events) {
    if (event.type === "runStart") runs.set(event.runId, []);
    runs.get(event.runId)?.push(event);
  }
  const outermost = [...runs.values()].filter(([start]) => !runs.has(start!.parentId ?? ""));
  return outermost.flatMap((run) => exampleOf(target, run) ?? []);
}

function exampleOf(target: object, run: RunEvent[]): StoredExample | undefined {
  const [start, end] = [run[0]!, run.at(-1)!];
  const first = run.find((event) => event.type === "modelStart");
  const method = start.method.slice(start.method.indexOf(".") + 1);
  if (start.type !== "runStart" || start.resumed || end.type !== "runEnd" || end.error || !first)
    return undefined;
  if (!membersOf(unwrap(target).instance).get(method)?.llm) return undefined;
  const input = first.messages.at(-1);
  const calls = withoutRetried(roundsOf(target, run));
  return {
    method,
    args: start.args,
    ...withMedia(input?.role === "user" ? input.media : undefined),
    ...(calls.length > 0 && { calls }),
    result: end.value ?? null,
  };
}

/** The calls whose arguments fitted, by reply. The request after a round of calls shows their results. */
function roundsOf(target: object, run: RunEvent[]): StoredCall[][] {
  const rounds: StoredCall[][] = [];
  let started: Extract<RunEvent, { type: "toolStart" }>[] = [];
  for (const event of run) {
    if (event.type === "toolStart") started.push(event);
    if (event.type !== "modelStart" || started.length === 0) continue;
    const results = event.messages.filter((message): message is ToolMessage => message.role === "tool");
    // Calls start in any order, and their ids end with their place in the reply.
    started.sort((a, b) => a.callId.length - b.callId.length || (a.callId < b.callId ? -1 : 1));
    rounds.push(
      started.flatMap(({ name, args }, index) => {
        if (typeof args === "string") return [];
        const tool = ownTool(target, name);
        return {
          tool: name,
          ...(!tool && { external: true as const }),
          args,
          ...outcomeOf(tool, results[index]!),
        };
      }),
    );
    started = [];
  }
  return rounds;
}

/** An error after which the model tried that tool again was a failed attempt. Any other is what its answer rests on. */
function withoutRetried(rounds: StoredCall[][]): StoredCall[][] {
  const last = new Map(rounds.flatMap((calls, round) => calls.map(({ tool }) => [tool, round] as const)));
  return rounds
    .map((calls, round) => calls.filter(({ tool, error }) => error === undefined || last.get(tool) === round))
    .filter((calls) => calls.length > 0);
}
