import type { Usage } from "./model";

/** US dollars for a million tokens. */
export interface Price {
  input: number;
  output: number;
  /** For input that the provider read from its cache. Default: `input`. */
  cacheRead?: number;
  /** For input that the provider wrote to its cache. Default: `input`. */
  cacheWrite?: number;
}

/** The rates for a whole request whose input is more than `above` tokens. */
type Tier = [above: number, input: number, output: number, cacheRead: number, cacheWrite: number];
/** `ids` is a regular expression. A window of 0 is unknown, and so is the price of a row with no tiers. */
type Row = [ids: string, window: number, ...tiers: Tier[]];

/** `names` (how our model ids begin) and `endpoint` are regular expressions. */
interface PriceList {
  names: string;
  endpoint: string;
  models: Row[];
}

const RATES = ["input", "output", "cacheRead", "cacheWrite"];
/** In US dollars. OpenAI and Anthropic charge the same. */
const SEARCH_FEE = 0.01;
/** More than any process uses at once. Ids may come from users, so the memory must be bounded. */
const MAX_REMEMBERED = 1000;
const remembered = new Map<string, Row | undefined>();
let table: PriceList[] | undefined;

/**
 * The vendor's list price for a request of this size, or undefined if it is not known. With an `endpoint`, the
 * server decides who the vendor is: a gateway or a local server may borrow a vendor's model id, but not its price.
 * @param modelId A `Model`'s id, such as `openai:gpt-6-luna`.
 */
export function priceOf(modelId: string, endpoint?: string, inputTokens = 0): Price | undefined {
  const [, , ...tiers] = rowOf(modelId, endpoint) ?? ["", 0];
  const tier = tiers.findLast(([above]) => inputTokens > above) ?? tiers[0];
  return tier && { input: tier[1], output: tier[2], cacheRead: tier[3], cacheWrite: tier[4] };
}

export function scaled(
  { input, output, cacheRead = input, cacheWrite = input }: Price,
  factor: number,
): Price {
  return {
    input: input * factor,
    output: output * factor,
    cacheRead: cacheRead * factor,
    cacheWrite: cacheWrite * factor,
  };
}

/** Settings for which a vendor charges rates that the table does not have. */
const OTHER_RATES =
  /"service_?tier":"(?!auto|default|standard|flex)|"speed":"fast"|"inference_?geo":"(?!global)|"ttl":"12h"/i;

/** A list price as the vendor's own settings change it, or undefined if that is not known. */
export function priceWith(price: Price, settings: unknown): Price | undefined {
  const text = JSON.stringify(settings ?? null);
  if (OTHER_RATES.test(text)) return undefined;
  if (/"service_?tier":"flex"/i.test(text)) return scaled(price, 0.5);
  return text.includes('"ttl":"1h"') ? { ...price, cacheWrite: 2 * price.input } : price;
}

/**
 * The most tokens in a request and its reply together, or undefined if that is not known. Unlike the price, the
 * window belongs to the model, so it also holds behind a gateway.
 */
export function windowOf(modelId: string, endpoint?: string): number | undefined {
  return rowOf(modelId, endpoint)?.[1] || rowOf(modelId, undefined)?.[1] || undefined;
}

/** What one request costs, in US dollars. */
export function costOf(usage: Usage, price: Price): number {
  const { input, output, cacheRead = input, cacheWrite = input } = price;
  const { cachedTokens, cacheWriteTokens = 0 } = usage;
  const plainTokens = Math.max(0, usage.inputTokens - cachedTokens - cacheWriteTokens);
  const inputCost = plainTokens * input + cachedTokens * cacheRead + cacheWriteTokens * cacheWrite;
  return (inputCost + usage.outputTokens * output) / 1e6 + (usage.webSearches ?? 0) * SEARCH_FEE;
}

export function isPrice(value: unknown): value is Price {
  const rates = Object.entries(Object(value) as object).filter(([, rate]) => rate !== undefined);
  return (
    ["input", "output"].every((needed) => rates.some(([name]) => name === needed)) &&
    rates.every(([name, rate]) => RATES.includes(name) && Number.isFinite(rate) && rate >= 0)
  );
}

/** Such as `$12.30` or `$0.000412`, with a `+` if more was spent than is known. Empty if there is no cost. */
export function costText({ cost, incomplete }: Usage): string {
  if (typeof cost !== "number") return "";
  const digits =
    cost >= 1 ? { minimumFractionDigits: 2, maximumFractionDigits: 2 } : { maximumSignificantDigits: 3 };
  return `$${cost.toLocaleString("en-US", digits)}${incomplete ? "+" : ""}`;
}

function rowOf(modelId: string, endpoint: string | undefined): Row | undefined {
  const key = `${endpoint} ${modelId}`;
  if (!remembered.has(key)) {
    if (remembered.size >= MAX_REMEMBERED) remembered.clear();
    remembered.set(key, findRow(modelId, endpoint));
  }
  return remembered.get(key);
}

function findRow(modelId: string, endpoint: string | undefined): Row | undefined {
  const [, provider, id] = /^([^:]+):(.+)$/.exec(modelId.toLowerCase()) ?? [];
  if (!provider || !id) return undefined;
  table ??= JSON.parse((require("./price-table.generated") as { json: string }).json) as PriceList[];
  const vendor = table.find((each) =>
    endpoint === undefined
      ? new RegExp(`^(${each.names})(\\.|$)`).test(provider)
      : // The whole host must match, so that api.openai.com.example is not taken for OpenAI.
        new RegExp(`^(?:${each.endpoint})$`).test(/^\w+:\/\/[^/]*/.exec(endpoint)?.[0] ?? ""),
  );
  return vendor?.models.find(([ids]) => new RegExp(ids).test(id));
}
