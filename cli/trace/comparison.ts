import { points, type Comparison, type Difference, type Pair } from "../../lib/evals/compare";
import { percent, type CaseResult, type Report } from "../../lib/evals/report";
import { costText } from "../../lib/models/prices";
import { confusionTable } from "./confusion";
import { figures } from "./figures";
import { markup, type Html } from "./html";
import { errorText, resultBody } from "./report";
import { brief, count, duration, field, tokens } from "./rows";

const intervalText = ({ interval }: Difference): string => interval.map(points).join(" to ");

const sides = (before: unknown, after: unknown): Html =>
  markup`<div class="sides"><div><h2>before</h2>${before}</div><div><h2>after</h2>${after}</div></div>`;

function totals({ a, b, metrics }: Comparison): Html {
  const row = (name: string, of: (report: Report) => string, change?: Difference): Html =>
    markup`<tr><th scope="row">${name}</th><td>${of(a)}</td><td>${of(b)}</td><td class="${change?.verdict === "worse" && "wrong"}">${change && `${points(change.difference)} (${intervalText(change)})`}</td></tr>`;
  const rows = [
    row("accuracy", ({ accuracy }) => percent(accuracy)),
    Object.entries(metrics).map(([name, change]) =>
      row(name, (report) => percent(report.metrics![name]!.accuracy), change),
    ),
    row("passed", ({ passed, total }) => `${count(passed)} of ${count(total)}`),
    row("tokens in → out", ({ usage }) => tokens(usage)),
    (a.usage.cost ?? b.usage.cost) !== undefined && row("cost", ({ usage }) => costText(usage) || "unknown"),
    row("median time", ({ latency }) => duration(latency.p50Ms)),
  ];
  return markup`<section class="table"><table><thead><tr><th></th><th>before</th><th>after</th><th></th></tr></thead><tbody>${rows}</tbody></table></section>`;
}

/** Each distinct outcome of a case's trials. */
function outcomes(trials: CaseResult[]): Html {
  const texts = new Set(trials.map((result) => errorText(result) ?? JSON.stringify(result.value)));
  return markup`<bdi class="${trials.some(({ score }) => score < 1) && "wrong"}">${brief([...texts].join(", "))}</bdi>`;
}

function pairView({ args, expected, a, b, difference }: Pair): Html {
  const [tone, badge] =
    difference < 0 ? ["failed", "fell"] : difference > 0 ? ["", "rose"] : ["same", "same"];
  return markup`<details class="case pair ${tone}"><summary><span class="badge">${badge}</span>
<bdi>${brief(args)}</bdi><bdi>${brief(JSON.stringify(expected))}</bdi>${outcomes(a)}${outcomes(b)}</summary>
<div class="body">${field("arguments", args)}${field("expected", expected)}${sides(a.map(resultBody), b.map(resultBody))}</div></details>\n`;
}

/** Two reports side by side, the cases that changed first. */
export function comparisonView(comparison: Comparison): Html {
  const { a, b, verdict, difference, changed, pairs, unpaired } = comparison;
  const fell = changed.filter((pair) => pair.difference < 0).length;
  const tables = [a, b].map(({ results }) => confusionTable(results));
  return markup`${figures([
    [b.method, verdict === "unclear" ? "no clear difference" : verdict],
    ["points", points(difference)],
    ["95% interval", intervalText(comparison)],
    ["fell, rose, same", [fell, changed.length - fell, pairs.length - changed.length].map(count).join(", ")],
    ...(unpaired > 0 ? [["in one report only", count(unpaired)] as [string, string]] : []),
  ])}${totals(comparison)}${tables.some(Boolean) && sides(tables[0], tables[1])}<section><div class="heads pairs"><span></span><span>arguments</span><span>expected</span><span>before</span><span>after</span></div>
${[...changed, ...pairs.filter((pair) => pair.difference === 0)].map(pairView)}</section>`;
}
