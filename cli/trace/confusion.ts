import type { CaseResult } from "../../lib/evals/report";
import { markup, type Html } from "./html";

const MAX_LABELS = 100;
const MAX_LABEL_CHARS = 60;
const FAILED = "(error)";

/** A short plain value as text, or undefined for anything that is no label. */
function labelOf(value: unknown): string | undefined {
  const isPlain = value === null || ["string", "number", "boolean"].includes(typeof value);
  return isPlain && String(value).length <= MAX_LABEL_CHARS ? String(value) : undefined;
}

/** How often each expected label got each answer. There is none unless the results are labels that recur. */
export function confusionTable(results: CaseResult[]): Html | undefined {
  const rows = new Map<string, Map<string, number>>();
  const answers = new Set<string>();
  for (const { expected, value, error } of results) {
    const [wanted, given] = [labelOf(expected), value === undefined && error ? FAILED : labelOf(value)];
    if (wanted === undefined || given === undefined) return undefined;
    const row = rows.get(wanted) ?? new Map<string, number>();
    rows.set(wanted, row.set(given, (row.get(given) ?? 0) + 1));
    answers.add(given);
  }
  const labels = [...rows.keys()].sort(new Intl.Collator("en", { numeric: true }).compare);
  const columns = [...new Set([...labels, ...answers])];
  const recur =
    labels.length < new Set(results.map(({ index }) => index)).size || answers.size < labels.length;
  // With a metric, `expected` may be something other than an answer.
  if (!recur || columns.length > MAX_LABELS || !labels.some((label) => answers.has(label))) return undefined;

  const body = labels.map((label) => {
    const row = rows.get(label)!;
    const total = [...row.values()].reduce((sum, each) => sum + each);
    const cells = columns.map((column) => {
      const times = row.get(column);
      if (!times) return markup`<td></td>`;
      const share = Math.round(12 + (40 * times) / total);
      return markup`<td class="${column === label ? "" : "confused"}" style="--share:${share}%" title="${label} → ${column}">${times}</td>`;
    });
    return markup`<tr><th scope="row"><bdi>${label}</bdi></th>${cells}</tr>\n`;
  });
  const heads = columns.map((column) => markup`<th scope="col"><bdi>${column}</bdi></th>`);
  return markup`<section class="table"><table class="confusion"><thead><tr><th>expected ↓ result →</th>${heads}</tr></thead><tbody>${body}</tbody></table></section>`;
}
