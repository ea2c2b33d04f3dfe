import { LlmethodError } from "../errors";
import type { Model, Usage } from "../models/model";
import { costOf, isPrice, priceOf, priceWith, type Price } from "../models/prices";
import { partsOf } from "../models/wrapper";
import type { Middleware, Request, RunContext } from "../run/middleware";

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
    if (run.lineage.some(({ options }) => options.maxCost !== undefined)) requirePrices(request, run);
    try {
      const reply = await next(request);
      const cost = reply.usage.cost ?? costFor(reply.usage, request, reply.model, run);
      return cost === undefined ? reply : { ...reply, usage: { ...reply.usage, cost } };
    } catch (error) {
      // A reply that could not be used has been paid for all the same.
      const usage = error instanceof LlmethodError && error.usage.totalTokens > 0 ? error.usage : undefined;
      const cost = usage && (usage.cost ?? costFor(usage, request, undefined, run));
      if (cost !== undefined) usage!.cost = cost;
      throw error;
    }
  },
};

/** A budget that cannot count what a model spends would never stop it. */
function requirePrices(request: Request, run: PricedRun): void {
  const unpriced = partsOf(request.model).find((part) => !priceFor(part, request, run, 0));
  if (!unpriced) return;
  const where = unpriced.endpoint ? ` at ${unpriced.endpoint}` : "";
  const how = priceOf(unpriced.id, unpriced.endpoint) ? " with these providerOptions" : "";
  throw new LlmethodError(
    "setup",
    `maxCost needs a price, and none is known for ${unpriced.id}${where}${how}. ` +
      "Give price: { input, output }, in US dollars for a million tokens.",
  );
}

/** `answered` is the id of the model that a fallback chose. If that leaves two different costs, there is none. */
function costFor(
  usage: Usage,
  request: Request,
  answered: string | undefined,
  run: PricedRun,
): number | undefined {
  const parts = partsOf(request.model);
  const named = parts.filter(({ id }) => id === answered);
  const [cost, ...others] = (named.length > 0 ? named : parts).map((part) => {
    const price = priceFor(part, request, run, usage.inputTokens);
    return price && costOf(usage, price);
  });
  return others.every((other) => other === cost) ? cost : undefined;
}

/** The nearest `price` option that covers this model, or else the list price. `part` is one of the request's models. */
export function priceFor(
  part: Model,
  { model, providerOptions }: Pick<Request, "model" | "providerOptions">,
  run: PricedRun,
  inputTokens: number,
): Price | undefined {
  for (const each of run.lineage) {
    const { price } = each.options;
    if (!price) continue;
    const given = isPrice(price) ? each.model.id === model.id && price : price[part.id];
    if (given) return given;
  }
  const listed = priceOf(part.id, part.endpoint, inputTokens);
  return listed && providerOptions ? priceWith(listed, providerOptions[part.id.split(/[.:]/)[0]!]) : listed;
}
