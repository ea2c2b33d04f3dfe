import type * as Api from "@opentelemetry/api";
import type { Listener, RunEvent } from "../index";
import { checkSettings, missingPeer } from "../internal";
import {
  contentAttributes,
  requestAttributes,
  responseAttributes,
  splitModel,
  usageAttributes,
  type Attributes,
} from "./attributes";

export interface TraceOptions {
  /** Also record prompts, arguments, results and error messages. */
  content?: boolean;
  /** An OpenTelemetry `Tracer`. By default, one from the global provider. */
  tracer?: { startSpan(name: string): unknown };
}

/** The spans of one run that have not ended. */
interface Open {
  run: Api.Span;
  /** By call id. */
  tools: Map<string, Api.Span>;
  /** Oldest first. There are several if a middleware sends requests side by side. */
  requests: { model: string; span: Api.Span }[];
  /** An open run with the same id: a queue's producer, whose worker is in this process. */
  twin: Open | undefined;
  /** The run's result has a schema. */
  typed: boolean;
}

function loadApi(): typeof Api {
  try {
    return require("@opentelemetry/api") as typeof Api;
  } catch (error) {
    throw missingPeer("@opentelemetry/api", "traced()", error);
  }
}

/** A listener for `onEvent` that records runs, model requests and tool calls as OpenTelemetry GenAI spans. */
export function traced(options: TraceOptions = {}): Listener {
  checkSettings("traced", options, ["content", "tracer"]);
  const { context, trace, SpanKind, SpanStatusCode } = loadApi();
  const tracer = (options.tracer as Api.Tracer | undefined) ?? trace.getTracer("llmethod");
  const content = options.content === true;
  const runs = new Map<string, Open>();

  function start(
    event: RunEvent,
    parent: Api.Span | undefined,
    [operation, subject]: [string, string],
    attributes: Attributes,
  ): Api.Span {
    const span = tracer.startSpan(
      `${operation} ${subject}`,
      {
        kind: operation === "chat" ? SpanKind.CLIENT : SpanKind.INTERNAL,
        startTime: new Date(event.time),
        attributes: { "gen_ai.operation.name": operation, ...attributes },
      },
      parent ? trace.setSpan(context.active(), parent) : context.active(),
    );
    if (content && span.isRecording()) span.setAttributes(contentAttributes(event));
    return span;
  }

  function end(event: RunEvent, span: Api.Span, error?: { code: string; message?: string }): void {
    if (content && span.isRecording()) span.setAttributes(contentAttributes(event));
    if (error?.code === "paused") span.setAttribute("llmethod.paused", true);
    else if (error) {
      span.setAttribute("error.type", error.code);
      // An error's message may quote the conversation.
      span.setStatus({ code: SpanStatusCode.ERROR, message: content ? error.message : undefined });
    }
    span.end(new Date(event.time));
  }

  function follow(event: RunEvent, open: Open): void {
    switch (event.type) {
      case "modelStart": {
        const { provider, name } = splitModel(event.model);
        const model = { "gen_ai.provider.name": provider, "gen_ai.request.model": name };
        open.run.setAttributes(model);
        // Only the first request shows the schema.
        open.typed ||= event.result !== undefined;
        const attributes = { ...model, ...requestAttributes(event, open.typed && !event.purpose) };
        open.requests.push({ model: event.model, span: start(event, open.run, ["chat", name], attributes) });
        return;
      }
      case "modelEnd": {
        // A fallback's reply names the model that gave it, which is not the one that was asked.
        const index = Math.max(
          0,
          open.requests.findIndex(({ model }) => model === event.model),
        );
        const span = open.requests.splice(index, 1)[0]?.span.setAttributes(responseAttributes(event));
        if (span) end(event, span, event.finish === "error" ? { code: "model" } : undefined);
        return;
      }
      case "toolStart": {
        const tool = {
          "gen_ai.tool.name": event.name,
          "gen_ai.tool.call.id": event.callId,
          "gen_ai.tool.type": "function",
        };
        open.tools.set(event.callId, start(event, open.run, ["execute_tool", event.name], tool));
        return;
      }
      case "toolEnd": {
        const span = open.tools.get(event.callId);
        open.tools.delete(event.callId);
        const code = event.paused ? "paused" : "tool";
        if (span) end(event, span, event.isError ? { code, message: event.result } : undefined);
        return;
      }
      case "repair":
        open.run.addEvent("llmethod.repair", { issues: event.issues.length }, new Date(event.time));
        return;
      case "learned":
      case "message":
      case "compact":
      case "handoff":
        open.run.addEvent(`llmethod.${event.type}`, {}, new Date(event.time));
        return;
      case "runEnd":
        if (open.twin) runs.set(event.runId, open.twin);
        else runs.delete(event.runId);
        // A run that is stopped may end before its steps have.
        for (const span of [...open.requests.map(({ span }) => span), ...open.tools.values()])
          end(event, span, event.error);
        end(event, open.run.setAttributes(usageAttributes(event.usage)), event.error);
    }
  }

  function listener(event: RunEvent): void {
    if (event.type === "runStart") {
      const outer = runs.get(event.parentId ?? "");
      const twin = runs.get(event.runId);
      const parent = outer?.tools.get(event.parentCallId ?? "") ?? (outer ?? twin)?.run;
      const agent = { "gen_ai.agent.name": event.method, "llmethod.run.id": event.runId };
      runs.set(event.runId, {
        run: start(event, parent, ["invoke_agent", event.method], agent),
        tools: new Map(),
        requests: [],
        twin,
        typed: false,
      });
    }
    const open = runs.get(event.runId);
    if (open) follow(event, open);
  }

  return Object.assign(listener, { live: false });
}
