import type { Message, Usage } from "../../lib/models/model";
import { costText } from "../../lib/models/prices";
import { formatIssues } from "../../lib/schema";
import type { Attachment } from "../../lib/schema/types";
import { markup, type Html } from "./html";
import type { Mark, ModelSpan, RunSpan, Span, ToolSpan } from "./tree";

const MAX_BRIEF_CHARS = 200;
const IMAGES = /^image\/(png|jpeg|gif|webp)$/;

export const count = (number: number): string => Number(number).toLocaleString("en-US");
export const duration = (ms: number): string =>
  ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
export const tokens = (usage: Usage): string =>
  `${count(usage.inputTokens)} → ${count(usage.outputTokens)}${usage.incomplete ? "+" : ""}`;

/** One line, for a closed row. */
export function brief(value: unknown): string {
  const text = typeof value === "string" ? value : (JSON.stringify(value) ?? "");
  return text.length > MAX_BRIEF_CHARS ? `${text.slice(0, MAX_BRIEF_CHARS)}…` : text;
}

/** A labelled block: text exactly as it is, and anything else as JSON. */
export function field(label: string, value: unknown, tone = ""): Html | undefined {
  if (value === undefined || value === "") return undefined;
  const json = JSON.stringify(value);
  const text = typeof value === "string" ? value : json.length > 100 ? JSON.stringify(value, null, 2) : json;
  // A parser drops one line break after <pre>, so this one keeps the text's own.
  return markup`<div class="field ${tone}"><b>${label}</b><pre>\n${text}</pre></div>`;
}

function folded(label: string, summary: string, body: unknown): Html {
  return markup`<div class="field"><b>${label}</b><details><summary>${summary}</summary>${body}</details></div>`;
}

/** A URL is shown and not loaded: the page makes no request. */
function attachment(media: Attachment): Html | undefined {
  if ("data" in media && IMAGES.test(media.mediaType)) {
    return markup`<div class="field"><b>image</b><img alt="${media.name ?? "attachment"}" src="data:${media.mediaType};base64,${media.data}"></div>`;
  }
  return field(
    "attachment",
    [media.mediaType, media.name, "url" in media && media.url].filter(Boolean).join(" "),
  );
}

function said(message: Message, label: string = message.role): Html {
  if (message.role !== "assistant") {
    const tone = message.role === "tool" && message.isError ? "bad" : "";
    return markup`${field(label, message.content, tone)}${message.media?.map(attachment)}`;
  }
  const calls = message.calls?.map((call) => `${call.name} ${call.arguments}`).join("\n");
  return markup`${field(label, message.content, "reply")}${field(label, calls, "reply")}`;
}

interface Row {
  /** Picks the colour. */
  tone: string;
  badge: string;
  name?: string;
  line: string;
  /** What came of it. */
  outcome?: string;
  failed?: boolean;
  from: number;
  /** Absent for a moment, and for what had not ended. */
  durationMs?: number;
  usage?: Usage;
  body: unknown;
}

const UNFINISHED = "unfinished";

function runRow({ start, end, method, from }: RunSpan): Row {
  const error = end?.error && `${end.error.code}: ${end.error.message}`;
  const failed = error !== undefined && end?.error?.code !== "paused";
  return {
    tone: "run",
    badge: start?.resumed ? "resume" : "run",
    name: method,
    line: brief(start?.args),
    outcome: end ? brief(error ?? JSON.stringify(end.value)) : UNFINISHED,
    failed,
    from,
    durationMs: end?.durationMs,
    usage: end?.usage,
    body: [
      field("arguments", start?.args),
      field("result", end?.value, "reply"),
      field(failed ? "error" : "paused", error, failed ? "bad" : ""),
    ],
  };
}

function modelRow({ start, end, earlier, thought, text }: ModelSpan): Row {
  const { system, tools, result, messages } = start;
  const message = end?.message ?? { role: "assistant", content: text };
  const calls = message.calls?.map(({ name }) => name).join(", ");
  const failed = end !== undefined && end.finish !== "stop";
  const usage = end?.usage;
  return {
    tone: "model",
    badge: "model",
    name: end?.model ?? start.model,
    line: start.purpose ?? "",
    outcome: !end ? UNFINISHED : failed ? end.finish : calls ? `calls ${calls}` : brief(message.content),
    failed,
    from: start.time,
    durationMs: end?.durationMs,
    usage,
    body: [
      field("system", system),
      tools?.length
        ? folded(
            "tools",
            tools.map(({ name }) => name).join(", "),
            markup`<pre>${JSON.stringify(tools, null, 2)}</pre>`,
          )
        : undefined,
      tools?.length === 0 && earlier > 0 && field("tools", "none"),
      result && folded("schema", "of the result", markup`<pre>${JSON.stringify(result, null, 2)}</pre>`),
      earlier > 0 &&
        markup`<p>${start.kept === undefined ? "The" : "The start of the"} request above (${earlier} ${earlier === 1 ? "message" : "messages"}), and then:</p>`,
      messages.map((each) => said(each)),
      field("thought", thought),
      said(message, "reply"),
      usage &&
        (usage.cachedTokens > 0 || usage.reasoningTokens > 0) &&
        markup`<p>${count(usage.cachedTokens)} input tokens were cached, and ${count(usage.reasoningTokens)} output tokens were reasoning.</p>`,
      usage?.cost !== undefined && markup`<p>It cost ${costText(usage)}.</p>`,
    ],
  };
}

function toolRow({ start, end }: ToolSpan): Row {
  return {
    tone: "tool",
    badge: "tool",
    name: start.name,
    line: brief(start.args),
    outcome: end ? brief(end.result) : UNFINISHED,
    failed: end?.isError,
    from: start.time,
    durationMs: end?.durationMs,
    body: [
      field("arguments", start.args),
      field(end?.isError ? "error" : "result", end?.result, end?.isError ? "bad" : "reply"),
    ],
  };
}

function aboutMark(event: Mark["start"]): [name: string | undefined, about: unknown] {
  switch (event.type) {
    case "repair":
      return [undefined, formatIssues(event.issues).replace(/^- /gm, "")];
    case "confirm":
      return [event.name, event.args];
    case "progress":
      return [event.name, event.data];
    case "learned":
      return [undefined, JSON.stringify(event.value)];
    case "source":
      return [undefined, event.url];
    case "prompt":
    case "warning":
      return [undefined, event.message];
    case "message":
      return [undefined, event.text];
    case "compact":
      return [
        undefined,
        `From about ${event.tokensBefore} tokens to ${event.tokensAfter}. ${event.text ?? ""}`,
      ];
    case "handoff":
      return [event.name, "Its result is the answer."];
  }
}

function markRow({ start }: Mark): Row {
  const [name, about] = aboutMark(start);
  return {
    tone: "mark",
    badge: start.type,
    name,
    line: brief(about),
    from: start.time,
    body: field(start.type, about),
  };
}

function rowOf(span: Span): Row {
  if (span.kind === "run") return runRow(span);
  if (span.kind === "model") return modelRow(span);
  return span.kind === "tool" ? toolRow(span) : markRow(span);
}

/** A span and all beneath it. Each row opens by itself, so that the tree is always in view. */
function rows(span: Span, root: RunSpan, depth: number): Html {
  const { tone, badge, name, line, outcome, failed, from, durationMs, usage, body } = rowOf(span);
  const share = (ms: number): string =>
    `${Math.min(100, (100 * ms) / Math.max(1, root.to - root.from)).toFixed(2)}%`;
  const lasted = durationMs ?? (span.kind === "mark" ? 0 : root.to - from);
  const what = markup`<span class="badge">${badge}</span>${name && markup`<bdi class="name">${name}</bdi>`}${line && markup`<bdi class="line">${line}</bdi>`}${outcome && markup`<bdi class="outcome">${outcome}</bdi>`}`;
  const own = markup`<details class="row ${tone}${failed ? " failed" : ""}" style="--depth:${depth}"><summary>
<span class="what">${what}</span><span class="figure">${usage && tokens(usage)}</span>
<span class="figure">${durationMs !== undefined && duration(durationMs)}</span>
<span class="track"><i style="--from:${share(from - root.from)};--lasted:${share(lasted)}"></i></span>
</summary><div class="body">${body}</div></details>\n`;
  return markup`${own}${"children" in span && span.children.map((child) => rows(child, root, depth + 1))}`;
}

/** One outermost run, on a time scale of its own. */
export function timeline(root: RunSpan): Html {
  const began = new Date(root.from).toLocaleString("sv", { timeZone: "UTC" });
  return markup`<section><div class="heads"><span>${began} UTC</span><span class="figure">tokens</span><span class="figure">time</span><span class="scale"><span>0</span><span>${duration(root.to - root.from)}</span></span></div>
${rows(root, root, 0)}</section>\n`;
}
