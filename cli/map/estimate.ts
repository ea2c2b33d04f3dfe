import { map, type MapOptions, type Rows } from "../../lib/bulk";
import { BATCH_PRICE } from "../../lib/bulk/batch";
import { dollars } from "../../lib/bulk/progress";
import { messageOf, noUsage } from "../../lib/errors";
import { priceFor, type CostOptions } from "../../lib/middleware/cost";
import { costOf } from "../../lib/models/prices";
import { isRemote } from "../../lib/queue/marks";
import { withOptions } from "../../lib/options/with-options";
import type { Middleware, Request } from "../../lib/run/middleware";
import type { Shape } from "../../lib/schema/codec/shape";
import { memoryStore } from "../../lib/store";

const BYTES_PER_TOKEN = 4;
/** What a text is taken to cost as the whole result and as a part of it, and how long a list is taken to be. */
const TEXT_TOKENS = 200;
const FIELD_TOKENS = 15;
const LIST_ITEMS = 5;
const MAX_DEPTH = 4;

function inputTokensOf({ system, messages, tools, result }: Request): number {
  const parts = [system, ...messages.map(({ content }) => content), JSON.stringify([tools, result])];
  return Math.ceil(Buffer.byteLength(parts.join("\n")) / BYTES_PER_TOKEN);
}

/** A guess from the result's type. */
function outputTokensOf(shape: Shape | undefined, depth = 0): number {
  if (!shape || depth > MAX_DEPTH) return 0;
  const inner = (part: Shape | undefined): number => outputTokensOf(part, depth + 1);
  if (shape.kind === "string" || shape.kind === "unknown") return depth === 0 ? TEXT_TOKENS : FIELD_TOKENS;
  if (shape.kind === "union")
    return Math.max(...shape.options.map((option) => outputTokensOf(option, depth)));
  const parts = [...shape.prefix, ...[...shape.properties.values()].map((property) => property.shape)];
  return parts.reduce((sum, part) => sum + inner(part), 6 + LIST_ITEMS * inner(shape.rest));
}

/** Builds the first request of every row, sends none, and describes what they would cost. */
export async function estimate(
  instance: object,
  method: string,
  rows: Rows,
  result: Shape,
  options: MapOptions,
): Promise<string> {
  if (isRemote(instance))
    throw new Error("--estimate cannot see the requests of a remote view. Export the instance itself.");
  const notSent = new Error("The request was only measured.");
  const total = { rows: 0, input: 0, output: 0, cost: 0 as number | undefined };
  const models = new Set<string>();
  let hasTools = false;
  const measure: Middleware<CostOptions> = {
    innermost: true,
    async request(request, _, run) {
      const { model, maxTokens = Infinity, tools } = request;
      const usage = {
        ...noUsage(),
        inputTokens: inputTokensOf(request),
        outputTokens: Math.min(outputTokensOf(result), maxTokens),
      };
      const price = priceFor(model, request, run, usage.inputTokens);
      total.input += usage.inputTokens;
      total.output += usage.outputTokens;
      total.cost = price && total.cost !== undefined ? total.cost + costOf(usage, price) : undefined;
      models.add(model.id);
      hasTools ||= tools.length > 0;
      throw notSent;
    },
  };

  const problems: string[] = [];
  let invalid = 0;
  const dry = {
    model: options.model,
    use: [measure],
    progress: false,
  };
  const view = withOptions(instance, { store: memoryStore({ maxKeys: 1000 }) });
  for await (const { index, error } of map(view as never, method as never, rows, dry)) {
    total.rows++;
    if (error && error !== notSent && invalid++ < 3) problems.push(`  row ${index + 1}: ${messageOf(error)}`);
  }

  const count = (value: number): string => value.toLocaleString("en-US");
  const { cost } = total;
  const inBatch = cost === undefined ? "" : `${dollars(cost * BATCH_PRICE)} with --batch`;
  return [
    `Rows:          ${count(total.rows)}${invalid > 0 ? `, of which ${count(invalid)} would fail` : ""}`,
    ...problems,
    `Model:         ${[...models].join(", ")}`,
    `Input tokens:  about ${count(total.input)}`,
    `Output tokens: about ${count(total.output)}, guessed from the result's type`,
    `Cost:          ${cost === undefined ? 'unknown. Give the "price" option.' : `about ${options.batch ? inBatch : `${dollars(cost)}, or ${inBatch}`}`}`,
    `This counts one request for each row. Reasoning, repairs${hasTools ? ", tool rounds" : ""} and attachments cost more, and the provider's cache may save some.`,
  ].join("\n");
}
