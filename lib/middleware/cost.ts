import { LlmethodError } from "../errors";
import type { Model, ModelRequest, Usage } from "../models/model";
import { costOf, isPrice, priceOf, type Price } from "../models/prices";
import { partsOf } from "../models/wrapper";
import type { Middleware, RunContext } from "../run/middleware";

export interface CostOptions {
  /** The price of the call's model, or prices by model id. It replaces the vendor's list price. */
  price?: Price | Record<string, Price>;
  /** No request is sent once the run and its nested calls have cost this many US dollars. */
  maxCost?: number;
}

type PricedRun = RunContext<CostOptions>;

/** Adds `cost` to the usage of each request whose price is known. The limits middleware holds it to `maxCost`. */
export const pricing: Middleware<CostOptions> = {
  async request(request, next, run) {
    const { model } = request;
    if (run.lineage.some(({ options }) => options.maxCost !== undefined)) requirePrices(model, run);
    try {
      const reply = await next(request);
      const cost = reply.usage.cost ?? costFor(reply.usage, model, reply.model, run);
      if (cost === undefined) return reply;
      const incomplete = cost > 0 && reply.usage.cost === undefined && hasOtherCharges(request);
      return { ...reply, usage: { ...reply.usage, cost, ...(incomplete && { incomplete }) } };
    } catch (error) {
      // A reply that could not be used has been paid for all the same.
      const usage = error instanceof LlmethodError && error.usage.totalTokens > 0 ? error.usage : undefined;
      const cost = usage && (usage.cost ?? costFor(usage, model, undefined, run));
      if (cost !== undefined) usage!.cost = cost;
      throw error;
    }
  },
};

/** Hosted tools, service tiers and longer cache lifetimes are charged beyond the list price of tokens. */
function hasOtherCharges({ tools, providerOptions }: ModelRequest): boolean {
  return (
    tools.some(({ hosted }) => hosted) ||
    /"(service_tier|ttl)":/.test(JSON.stringify(providerOptions ?? null))
  );
}

/** A budget that cannot count what a model spends would never stop it. */
function requirePrices(model: Model, run: PricedRun): void {
  const unpriced = partsOf(model).find((part) => !priceFor(part, model, run, 0));
  if (!unpriced) return;
  const where = unpriced.endpoint ? ` at ${unpriced.endpoint}` : "";
  throw new LlmethodError(
    "setup",
    `maxCost needs a price, and none is known for ${unpriced.id}${where}. ` +
      "Give price: { input, output }, in US dollars for a million tokens.",
  );
}

/** `answered` is the id of the model that a fallback chose. If that leaves two different costs, there is none. */
function costFor(
  usage: Usage,
  model: Model,
  answered: string | undefined,
  run: PricedRun,
): number | undefined {
  const parts = partsOf(model);
  const named = parts.filter(({ id }) => id === answered);
  const [cost, ...others] = (named.length > 0 ? named : parts).map((part) => {
    const price = priceFor(part, model, run, usage.inputTokens);
    return price && costOf(usage, price);
  });
  return others.every((other) => other === cost) ? cost : undefined;
}

/** The nearest `price` option that covers this model, or else the list price. `part` is one of `model`'s parts. */
export function priceFor(part: Model, model: Model, run: PricedRun, inputTokens: number): Price | undefined {
  for (const each of run.lineage) {
    const { price } = each.options;
    if (!price) continue;
    const given = isPrice(price) ? each.model.id === model.id && price : price[part.id];
    if (given) return given;
  }
  return priceOf(part.id, part.endpoint, inputTokens);
}
