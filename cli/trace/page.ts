import { percent, totalUsage, type CaseResult, type Report } from "../../lib/evals/report";
import type { Usage } from "../../lib/models/model";
import { costText } from "../../lib/models/prices";
import type { RunEvent } from "../../lib/run/events";
import { Html, markup } from "./html";
import type { Trace } from "./read";
import { brief, count, duration, field, timeline, tokens } from "./rows";
import { STYLE } from "./style";
import { treeOf } from "./tree";

/** The page has no script, and even markup that slipped through could neither run one nor make a request. */
const POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

function figures(list: [label: string, value: string][]): Html {
  return markup`<dl>${list.map(([label, value]) => markup`<div><dt>${label}</dt><dd>${value}</dd></div>`)}</dl>`;
}

function eventsView(events: RunEvent[]): Html {
  const roots = treeOf(events);
  const ofType = (type: RunEvent["type"]): string =>
    count(events.filter((event) => event.type === type).length);
  const usage = totalUsage(events.flatMap((event) => (event.type === "modelEnd" ? event.usage : [])));
  const failed = roots.filter(({ end }) => end?.error && end.error.code !== "paused");
  return markup`${figures([
    ["runs", count(roots.length)],
    ["failed", count(failed.length)],
    ["model requests", ofType("modelStart")],
    ["tool calls", ofType("toolStart")],
    ["repairs", ofType("repair")],
    ["tokens in → out", tokens(usage)],
    ...costFigure(usage),
  ])}${roots.map(timeline)}`;
}

type Difference = [path: string, expected: unknown, value: unknown];

function differences(expected: unknown, value: unknown, path = ""): Difference[] {
  const [a, b] = [expected, value] as Record<string, unknown>[];
  if (Object(a) !== a || Object(b) !== b || Array.isArray(a) !== Array.isArray(b)) {
    return expected === value ? [] : [[path, expected, value]];
  }
  return [...new Set([a!, b!].flatMap(Object.keys))].flatMap((key) =>
    differences(a![key], b![key], Array.isArray(a) ? `${path}[${key}]` : path ? `${path}.${key}` : key),
  );
}

const shown = (value: unknown): string => JSON.stringify(value) ?? "absent";

function caseView({ index, args, expected, value, score, error, events }: CaseResult): Html {
  const failed = score < 1;
  // Of a wrong object or list, the closed row shows only the parts that differ.
  const parts = failed && !error ? differences(expected, value).filter(([path]) => path) : [];
  const side = (whole: unknown, at: 1 | 2): string | undefined =>
    parts.length > 0
      ? parts.map((part) => `${part[0]}: ${shown(part[at])}`).join(", ")
      : JSON.stringify(whole);
  const differing = parts.map(
    ([path, wanted, given]) => `${path}: expected ${shown(wanted)}, got ${shown(given)}`,
  );
  const got = error ? `${error.code}: ${error.message}` : side(value, 2);
  const badge = !failed ? "pass" : error ? "error" : score > 0 ? percent(score) : "fail";
  return markup`<details class="case${failed ? " failed" : ""}"><summary><span class="badge">${badge}</span><span class="figure">${index + 1}</span>
<bdi>${brief(args)}</bdi><bdi>${brief(side(expected, 1))}</bdi><bdi class="got">${brief(got)}</bdi></summary>
<div class="body">${field("differs", differing.join("\n"), "bad")}${field("arguments", args)}${field("expected", expected)}${field("result", value, failed ? "bad" : "reply")}${error && field("error", got, "bad")}${treeOf(events).map(timeline)}</div></details>\n`;
}

function reportView(report: Report): Html {
  const { accuracy, interval, passed, total, usage, latency, results } = report;
  const worstFirst = [...results].sort((a, b) => a.score - b.score);
  return markup`${figures([
    [`accuracy of ${report.method}`, percent(accuracy)],
    ["95% interval", interval.map(percent).join(" – ")],
    ["passed", `${count(passed)} of ${count(total)}`],
    ["tokens in → out", tokens(usage)],
    ...costFigure(usage),
    ["median, 95th percentile", `${duration(latency.p50Ms)}, ${duration(latency.p95Ms)}`],
  ])}<section><div class="heads cases"><span></span><span class="figure">case</span><span>arguments</span><span>expected</span><span>result</span></div>
${worstFirst.map(caseView)}</section>`;
}

export function page(title: string, trace: Trace): string {
  const isReport = "report" in trace;
  return markup`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1"><title>${title}</title><style>${new Html(STYLE)}</style></head>
<body><h1><bdi>${title}</bdi> <small>llmethod ${isReport ? "score report" : "trace"}</small></h1>
${!isReport && field("warning", trace.warning, "bad")}${isReport ? reportView(trace.report) : eventsView(trace.events)}
</body></html>
`.markup;
}

function costFigure(usage: Usage): [string, string][] {
  return usage.cost === undefined ? [] : [["cost", costText(usage)]];
}
