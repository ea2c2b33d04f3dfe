import { digest } from "../../hash";
import type { Attempt, Model, Reply } from "../../models/model";
import { partsOf } from "../../models/wrapper";
import { configOf } from "../../providers/http/hosted";
import type { Middleware, Request, RunContext } from "../../run/middleware";
import { Gate } from "./gate";
import type { Ticket } from "./line";
import { charsOf } from "../../models/size";
import type { RateLimit } from "./stated";

export interface AdmissionOptions {
  /** At most so many requests and tokens in any `perMs`, among the process's calls to one model that state the same. */
  rateLimit?: RateLimit;
}

const gates = new Map<string, Gate>();
let sweepAtSize = 100;

function gateFor(
  { endpoint, account, model }: Attempt,
  limit: RateLimit | undefined,
  firstInFlight?: number,
): Gate {
  const key = `${endpoint} ${account} ${model} ${limit ? [limit.requests, limit.tokens, limit.perMs] : ""}`;
  const now = performance.now();
  let gate = gates.get(key);
  if (gate && !gate.isStale(now)) return gate;
  // A server with many tenants has a gate for each.
  if (gates.size >= sweepAtSize) {
    for (const [other, each] of gates) if (each.isStale(now)) gates.delete(other);
    sweepAtSize = 100 + 2 * gates.size;
  }
  gates.set(key, (gate = new Gate(limit, firstInFlight)));
  return gate;
}

const isHosted = (model: Model): boolean => partsOf(model).every((part) => configOf(part) !== undefined);

/** A limit is about the provider, so it holds for nested runs too. */
export function rateLimitOf(run: RunContext<AdmissionOptions>): RateLimit | undefined {
  return run.lineage.find(({ options }) => options.rateLimit)?.options.rateLimit;
}

/** Has each request wait its turn at the gate of its endpoint, key and model. */
export const admission: Middleware<AdmissionOptions> = {
  request(request, next, run) {
    const limit = rateLimitOf(run);
    const ticket: Ticket = { underWay: run.step > 1 || run.parent !== undefined };
    const paced = (stated?: RateLimit): Request => ({
      ...request,
      admit: (attempt) => gateFor(attempt, stated).admit(attempt, ticket),
    });
    return !limit || isHosted(request.model) ? next(paced(limit)) : withinLimit(paced(), next, limit, ticket);
  },
};

/** For a model that may never call `admit`, the whole request counts as one attempt. */
async function withinLimit(
  request: Request,
  next: (request: Request) => Promise<Reply>,
  limit: RateLimit,
  ticket: Ticket,
): Promise<Reply> {
  const { model, maxTokens, signal } = request;
  const account = digest(JSON.stringify([model.identity?.()]));
  const attempt = {
    endpoint: model.endpoint ?? "",
    account,
    model: model.id,
    chars: charsOf(request),
    maxTokens,
    patient: true,
    signal,
  };
  const turn = await gateFor(attempt, limit, Infinity).admit(attempt, ticket);
  let reply: Reply | undefined;
  try {
    return (reply = await next(request));
  } finally {
    turn.end({ rateLimited: false, usage: reply?.usage });
  }
}
