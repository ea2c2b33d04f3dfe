import { usageOf } from "../../lib/evals/report";
import type { RunEvent } from "../../lib/events";
import { comparisonView } from "./comparison";
import { costFigure, figures } from "./figures";
import { Html, markup } from "./html";
import type { Trace } from "./read";
import { reportView } from "./report";
import { count, field, timeline, tokens } from "./rows";
import { STYLE } from "./style";
import { treeOf } from "./tree";

/** The page has no script, and even markup that slipped through could neither run one nor make a request. */
const POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

function eventsView(events: RunEvent[]): Html {
  const roots = treeOf(events);
  const ofType = (type: RunEvent["type"]): string =>
    count(events.filter((event) => event.type === type).length);
  const usage = usageOf(events);
  const failed = roots.filter(({ end }) => end?.error && end.error.code !== "paused");
  return markup`${figures([
    ["runs", count(roots.length)],
    ["failed", count(failed.length)],
    ["model requests", ofType("modelStart")],
    ...(ofType("learned") === "0" ? [] : [["learned answers", ofType("learned")] as [string, string]]),
    ["tool calls", ofType("toolStart")],
    ["repairs", ofType("repair")],
    ["tokens in → out", tokens(usage)],
    ...costFigure(usage),
  ])}${roots.map(timeline)}`;
}

function viewOf(trace: Trace): [kind: string, body: Html] {
  if ("comparison" in trace) return ["comparison", comparisonView(trace.comparison)];
  if ("report" in trace) return ["score report", reportView(trace.report)];
  return ["trace", markup`${field("warning", trace.warning, "bad")}${eventsView(trace.events)}`];
}

export function page(title: string, trace: Trace): string {
  const [kind, body] = viewOf(trace);
  return markup`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1"><title>${title}</title><style>${new Html(STYLE)}</style></head>
<body><h1><bdi>${title}</bdi> <small>llmethod ${kind}</small></h1>
${body}
</body></html>
`.markup;
}
