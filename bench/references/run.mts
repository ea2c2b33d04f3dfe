// Type parameters and Quote beside the AI SDK, on one server. Each result is appended to a file as it comes,
// and a second start with the same file carries on from there.
import { appendFileSync, readFileSync } from "node:fs";
import { isDeepStrictEqual, parseArgs } from "node:util";
import { NoObjectGeneratedError, NoOutputGeneratedError } from "ai";
import { LlmethodError } from "llmethod";
import { PRODUCT_ARMS, SPAN_ARMS, type Arms, type Server } from "./arms.mjs";
import { productTasks, spanTasks, type Product, type ProductTask, type SpanTask } from "./tasks.mjs";

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: {
    tasks: { type: "string", default: "60" },
    seed: { type: "string", default: "report" },
  },
});
const [data, folder, modelId, baseURL, file] = positionals;
if (!file || !["products", "spans"].includes(data))
  throw new Error(
    "Usage: npm run references -- products|spans FOLDER MODEL BASE-URL RESULTS.jsonl [--tasks N]",
  );

/** An invented answer is not among the records, or is in neither the message nor the question. A failed call gave no answer. */
const VERDICTS = ["right", "wrong", "invented", "failed"] as const;
type Verdict = (typeof VERDICTS)[number];

interface Spent {
  requests: number;
  input: number;
  output: number;
}

interface Result extends Spent {
  id: string;
  kind: string;
  arm: string;
  verdict: Verdict;
  answer: unknown;
}

/** Every arm is charged what the server counted, repairs and failed calls included. */
const metered = (spent: Spent): Server => ({
  modelId,
  baseURL,
  async fetch(url, init) {
    const response = await fetch(url, init);
    const { usage } = await response.clone().json();
    spent.requests++;
    spent.input += usage?.prompt_tokens ?? 0;
    spent.output += usage?.completion_tokens ?? 0;
    return response;
  },
});

function judgeProducts({ kind, items, expected }: ProductTask, answer: Product[]): Verdict {
  const places = answer.map((record) => items.findIndex((item) => isDeepStrictEqual(item, record)));
  if (places.includes(-1)) return "invented";
  if (kind === "filter") places.sort();
  return places.join() === expected.map((item) => items.indexOf(item)).join() ? "right" : "wrong";
}

/** The labels differ on a leading "the", so it does not count. */
function judgeSpan({ message, question, expected }: SpanTask, answer: string): Verdict {
  if (!message.includes(answer) && !question.includes(answer)) return "invented";
  const bare = (text: string): string => text.trim().replace(/^the /i, "");
  return bare(answer) === bare(expected) ? "right" : "wrong";
}

/** A server that cannot be reached must not pass for a model's failure. */
const isBadReply = (error: unknown): boolean =>
  error instanceof LlmethodError
    ? ["invalid_output", "truncated"].includes(error.code)
    : NoObjectGeneratedError.isInstance(error) || NoOutputGeneratedError.isInstance(error);

function summary(results: Result[]): Record<string, number> {
  const total = (key: keyof Spent): number => results.reduce((sum, result) => sum + result[key], 0);
  const counts = VERDICTS.map((name) => [name, results.filter(({ verdict }) => verdict === name).length]);
  const [requests, input, output] = [total("requests"), total("input"), total("output")];
  return { tasks: results.length, ...Object.fromEntries(counts), requests, input, output };
}

async function compare<Task extends ProductTask | SpanTask, Answer>(
  all: Task[],
  arms: Arms<Task, Answer>,
  judge: (task: Task, answer: Answer) => Verdict,
): Promise<void> {
  const lines = readFileSync(file, { encoding: "utf8", flag: "a+" }).split("\n").filter(Boolean);
  const saved = lines.map((line): Result => JSON.parse(line));
  const rows = new Map<string, Result[]>();
  for (const task of all.slice(0, Number(values.tasks))) {
    const { id, kind } = task;
    for (const [arm, ask] of Object.entries(arms)) {
      let result = saved.find((each) => each.id === id && each.arm === arm);
      if (!result) {
        const spent = { requests: 0, input: 0, output: 0 };
        const outcome = await ask(metered(spent), task).then(
          (answer) => ({ verdict: judge(task, answer), answer }),
          (error) => {
            if (!isBadReply(error)) throw error;
            return { verdict: "failed" as const, answer: String(error) };
          },
        );
        result = { id, kind, arm, ...spent, ...outcome };
        appendFileSync(file, `${JSON.stringify(result)}\n`);
      }
      for (const row of [`all: ${arm}`, `${kind}: ${arm}`]) rows.set(row, [...(rows.get(row) ?? []), result]);
    }
  }
  console.table(Object.fromEntries([...rows.keys()].sort().map((row) => [row, summary(rows.get(row)!)])));
}

if (data === "products") await compare(productTasks(folder, values.seed), PRODUCT_ARMS, judgeProducts);
else await compare(spanTasks(folder, values.seed), SPAN_ARMS, judgeSpan);
