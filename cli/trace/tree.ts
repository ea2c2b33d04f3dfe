import type { RunEvent } from "../../lib/events";

export type EventOf<Type extends RunEvent["type"]> = Extract<RunEvent, { type: Type }>;

/** `end` is absent where the file stops before the span did. */
export interface RunSpan {
  kind: "run";
  /** Absent where the file begins after the run did. */
  start?: EventOf<"runStart">;
  end?: EventOf<"runEnd">;
  method: string;
  from: number;
  to: number;
  children: Span[];
}

export interface ModelSpan {
  kind: "model";
  start: EventOf<"modelStart">;
  end?: EventOf<"modelEnd">;
  /** How many messages the run's earlier requests have shown. */
  earlier: number;
  thought: string;
  /** What arrived, which is all there is if the request broke off. */
  text: string;
}

export interface ToolSpan {
  kind: "tool";
  start: EventOf<"toolStart">;
  end?: EventOf<"toolEnd">;
  children: Span[];
}

export interface Mark {
  kind: "mark";
  start: EventOf<
    | "repair"
    | "confirm"
    | "prompt"
    | "message"
    | "compact"
    | "handoff"
    | "learned"
    | "warning"
    | "progress"
    | "source"
  >;
}

export type Span = RunSpan | ModelSpan | ToolSpan | Mark;

/** Runs nest at most 16 deep. One that claims more is shown at the top, which bounds the page's depth. */
const MAX_DEPTH = 32;

interface Open {
  span: RunSpan;
  parent: Open | undefined;
  depth: number;
  messages: number;
  request?: ModelSpan;
  tools: Map<string, ToolSpan>;
}

/** The outermost runs, in the order in which they began. A resumed run is a new one. */
export function treeOf(events: readonly RunEvent[]): RunSpan[] {
  const roots: RunSpan[] = [];
  const runs = new Map<string, Open>();
  const open = (event: RunEvent): Open => {
    const { runId, parentId = "", parentCallId = "", method, time } = event;
    const span: RunSpan = { kind: "run", method, from: time, to: time, children: [] };
    const above = runs.get(parentId);
    const parent = above && above.depth < MAX_DEPTH ? above : undefined;
    ((parent?.tools.get(parentCallId) ?? parent?.span)?.children ?? roots).push(span);
    const run = { span, parent, depth: parent ? parent.depth + 1 : 0, messages: 0, tools: new Map() };
    runs.set(runId, run);
    return run;
  };
  for (const event of events) {
    const run = (event.type !== "runStart" && runs.get(event.runId)) || open(event);
    for (let each: Open | undefined = run; each; each = each.parent)
      each.span.to = Math.max(each.span.to, event.time);
    add(run, event);
  }
  return roots;
}

function add(run: Open, event: RunEvent): void {
  const { span, request, tools } = run;
  switch (event.type) {
    case "runStart":
      span.start = event;
      break;
    case "runEnd":
      span.end = event;
      break;
    case "modelStart": {
      // A request that middleware makes for itself, such as a summary's, is shown whole.
      const earlier = event.purpose ? 0 : (event.kept ?? run.messages);
      span.children.push((run.request = { kind: "model", start: event, earlier, thought: "", text: "" }));
      if (!event.purpose) run.messages = earlier + event.messages.length;
      break;
    }
    case "text":
    case "thought":
      if (request) request[event.type] += event.text;
      break;
    case "modelEnd":
      if (request) request.end = event;
      break;
    case "toolStart": {
      const tool: ToolSpan = { kind: "tool", start: event, children: [] };
      tools.set(event.callId, tool);
      span.children.push(tool);
      break;
    }
    case "toolEnd": {
      const tool = tools.get(event.callId);
      if (tool) tool.end = event;
      break;
    }
    case "repair":
    case "confirm":
    case "prompt":
    case "message":
    case "compact":
    case "handoff":
    case "learned":
    case "warning":
    case "progress":
    case "source":
      span.children.push({ kind: "mark", start: event });
  }
}
