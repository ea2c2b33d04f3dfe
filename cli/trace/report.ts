import { percent, type CaseResult, type Report } from "../../lib/evals/report";
import { confusionTable } from "./confusion";
import { costFigure, figures } from "./figures";
import { markup, type Html } from "./html";
import { brief, count, duration, field, timeline, tokens } from "./rows";
import { treeOf } from "./tree";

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

/** The parts of a wrong object or list that differ. */
function wrongParts({ score, error, expected, value }: CaseResult): Difference[] {
  return score < 1 && !error ? differences(expected, value).filter(([path]) => path) : [];
}

const badgeOf = ({ score, error }: Pick<CaseResult, "score" | "error">): string =>
  score === 1 ? "pass" : error ? "error" : score > 0 ? percent(score) : "fail";

export const errorText = ({ error }: CaseResult): string | undefined =>
  error && `${error.code}: ${error.message}`;

/** What came of one run of a case: its result, its grades and its traces. */
export function resultBody(result: CaseResult): Html {
  const { value, score, reason, metrics = {}, events, metricEvents = [] } = result;
  const differing = wrongParts(result).map(
    ([path, wanted, given]) => `${path}: expected ${shown(wanted)}, got ${shown(given)}`,
  );
  const grades = Object.entries(metrics).map(([name, grade]) =>
    field(name, [badgeOf(grade), grade.reason].filter(Boolean).join(": "), grade.score < 1 ? "bad" : ""),
  );
  const judges =
    metricEvents.length > 0 && markup`<p>The runs of the metrics:</p>${treeOf(metricEvents).map(timeline)}`;
  return markup`${field("result", value, score < 1 ? "bad" : "reply")}${field("differs", differing.join("\n"), "bad")}${field("error", errorText(result), "bad")}${field("reason", reason)}${grades}${treeOf(events).map(timeline)}${judges}`;
}

function caseView(result: CaseResult): Html {
  const { index, trial, args, expected, value, score } = result;
  // Of a wrong object or list, the closed row shows only the parts that differ.
  const parts = wrongParts(result);
  const side = (whole: unknown, at: 1 | 2): string | undefined =>
    parts.length > 0
      ? parts.map((part) => `${part[0]}: ${shown(part[at])}`).join(", ")
      : JSON.stringify(whole);
  const number = trial === undefined ? index + 1 : `${index + 1}.${trial + 1}`;
  return markup`<details class="case${score < 1 ? " failed" : ""}"><summary><span class="badge">${badgeOf(result)}</span><span class="figure">${number}</span>
<bdi>${brief(args)}</bdi><bdi>${brief(side(expected, 1))}</bdi><bdi class="got">${brief(errorText(result) ?? side(value, 2))}</bdi></summary>
<div class="body">${field("arguments", args)}${field("expected", expected)}${resultBody(result)}</div></details>\n`;
}

export function reportView(report: Report): Html {
  const { accuracy, interval, passed, total, usage, latency, results } = report;
  const worstFirst = [...results].sort((a, b) => a.score - b.score);
  return markup`${figures([
    [`accuracy of ${report.method}`, percent(accuracy)],
    ["95% interval", interval.map(percent).join(" – ")],
    ...Object.entries(report.metrics ?? {}).map(([name, each]): [string, string] => [
      name,
      percent(each.accuracy),
    ]),
    ["passed", `${count(passed)} of ${count(total)}`],
    ["tokens in → out", tokens(usage)],
    ...costFigure(usage),
    ["median, 95th percentile", `${duration(latency.p50Ms)}, ${duration(latency.p95Ms)}`],
  ])}${confusionTable(results)}<section><div class="heads cases"><span></span><span class="figure">case</span><span>arguments</span><span>expected</span><span>result</span></div>
${worstFirst.map(caseView)}</section>`;
}
