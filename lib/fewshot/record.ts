import { methodNameIn } from "../decorators/method";
import { membersOf } from "../decorators/members";
import { unwrap, withOptions } from "../options/with-options";
import type { Message } from "../models/model";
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

/** A request for the next reply, and not one on the side, such as for a summary. */
function isStep(event: RunEvent): event is Extract<RunEvent, { type: "modelStart" }> {
  return event.type === "modelStart" && event.purpose === undefined;
}

function exampleOf(target: object, run: RunEvent[]): StoredExample | undefined {
  const [start, end] = [run[0]!, run.at(-1)!];
  const first = run.find(isStep);
  const method = methodNameIn(start.method);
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

/** The calls whose arguments fitted, by reply. */
function roundsOf(target: object, run: RunEvent[]): StoredCall[][] {
  const ends = new Map(
    run.flatMap((event) => (event.type === "toolEnd" ? [[event.callId, event] as const] : [])),
  );
  const rounds: StoredCall[][] = [];
  let started: Extract<RunEvent, { type: "toolStart" }>[] = [];

  /** The next request may have shortened the results, so `sent` is read only for their attachments. */
  function endRound(sent: readonly Message[]): void {
    // Calls start in any order, and their ids end with their place in the reply.
    started.sort((a, b) => a.callId.length - b.callId.length || (a.callId < b.callId ? -1 : 1));
    const results = sent.filter((message) => message.role === "tool").slice(-started.length);
    const calls = started.flatMap(({ callId, name, args }, index) => {
      const end = ends.get(callId);
      if (!end || typeof args === "string") return [];
      const tool = ownTool(target, name);
      const heard = { content: end.result, isError: end.isError, media: results[index]?.media };
      return { tool: name, ...(!tool && { external: true as const }), args, ...outcomeOf(tool, heard) };
    });
    rounds.push(calls);
    started = [];
  }

  for (const event of run) {
    if (event.type === "toolStart") started.push(event);
    else if (isStep(event)) endRound(event.messages);
  }
  // No request follows a hand-off.
  endRound([]);
  return rounds;
}

/** An error after which the model tried that tool again was a failed attempt. Any other is what its answer rests on. */
function withoutRetried(rounds: StoredCall[][]): StoredCall[][] {
  const last = new Map(rounds.flatMap((calls, round) => calls.map(({ tool }) => [tool, round] as const)));
  return rounds
    .map((calls, round) => calls.filter(({ tool, error }) => error === undefined || last.get(tool) === round))
    .filter((calls) => calls.length > 0);
}
