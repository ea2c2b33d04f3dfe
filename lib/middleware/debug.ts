import type { Usage } from "../models/model";
import { costText } from "../models/prices";
import type { Listener, RunEvent } from "../events";
import { printable } from "../printable";

const MAX_SHOWN_CHARS = 400;

function brief(value: unknown): string {
  const text = typeof value === "string" ? value : JSON.stringify(value);
  const line = printable(text.slice(0, MAX_SHOWN_CHARS)).replace(/\s+/g, " ").trim();
  return text.length > MAX_SHOWN_CHARS ? `${line}…` : line;
}

const time = (ms: number): string => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);
const cost = (usage: Usage): string => (usage.cost === undefined ? "" : `, ${costText(usage)}`);

function describe(event: RunEvent): string | undefined {
  switch (event.type) {
    case "runStart":
      return `┌ ${event.method} ${brief(event.args)}${event.resumed ? " (resumed)" : ""}`;
    case "thought":
      return `│ thought: ${brief(event.text)}`;
    case "modelEnd": {
      const { model, usage, durationMs, finish, message } = event;
      const ending = finish === "stop" ? "" : `, ${finish}`;
      const said = message?.content.trim() ? `: ${brief(message.content)}` : "";
      return `│ ${brief(model)} (${usage.inputTokens} in, ${usage.outputTokens} out${cost(usage)}, ${time(durationMs)}${ending})${said}`;
    }
    case "toolStart":
      return `│ → ${brief(event.name)} ${brief(event.args)}`;
    case "toolEnd":
      return `│ ${event.isError ? "✗" : "←"} ${brief(event.name)} ${brief(event.result)}`;
    case "repair":
      return `│ repair: ${brief(event.issues.map(({ path, message }) => `${path} ${message}`).join("; "))}`;
    case "progress":
      return `│ … ${brief(event.name)} ${brief(event.data)}`;
    case "message":
      return `│ user: ${brief(event.text)}`;
    case "learned":
      return `│ learned: ${brief(event.value)}`;
    case "compact":
      return `│ compacted from about ${event.tokensBefore} tokens to ${event.tokensAfter}`;
    case "handoff":
      return `│ handed off to ${brief(event.name)}`;
    case "warning":
      return `│ warning: ${brief(event.message)}`;
    case "confirm":
      return `│ confirm? ${event.name} ${brief(event.args)}`;
    case "prompt":
      return `│ prompt: ${brief(event.message)}`;
    case "runEnd": {
      const outcome = event.error ? `${event.error.code}: ${brief(event.error.message)}` : brief(event.value);
      return `└ ${outcome} (${event.usage.totalTokens} tokens${cost(event.usage)}, ${time(event.durationMs)})`;
    }
    default:
      return undefined;
  }
}

/** For each run under way: its indent, and the thought that is still arriving. */
const runs = new Map<string, { indent: string; thought: string }>();

/** Prints runs as a tree on stderr. */
export const debugListener: Listener = Object.assign(
  (event: RunEvent) => {
    const parent = runs.get(event.parentId ?? "");
    const run = runs.get(event.runId) ?? { indent: parent ? `${parent.indent}│ ` : "", thought: "" };
    if (event.type === "runEnd") runs.delete(event.runId);
    else runs.set(event.runId, run);
    if (event.type === "thought") {
      run.thought += event.text;
      return;
    }
    const thought = run.thought && describe({ ...event, type: "thought", text: run.thought });
    run.thought = "";
    for (const line of [thought, describe(event)]) if (line) process.stderr.write(`${run.indent}${line}\n`);
  },
  { live: false },
);
