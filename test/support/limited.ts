// A provider's rate limits, as arithmetic. The tests put a fake clock behind it, and bench/bulk a loopback server.

export interface Limits {
  requests: number;
  tokens?: number;
  perMs: number;
  /** `bucket` refills steadily, as both vendors' limits do. `window` starts afresh every `perMs`. */
  kind?: "bucket" | "window";
  /** Whose rate-limit headers each response has, if anyone's. */
  headers?: "openai" | "anthropic";
}

/** Returns a function that takes one request of so many tokens, and says whether it is accepted. */
export function limiter({ requests, tokens, perMs, kind = "bucket", headers: vendor }: Limits) {
  const limits = Object.entries({ requests, tokens }).flatMap(([unit, limit]) =>
    limit ? { unit, limit, left: limit } : [],
  );
  let last = Date.now();
  return (size: number) => {
    const now = Date.now();
    const refill =
      kind === "bucket" ? (now - last) / perMs : Math.floor(now / perMs) - Math.floor(last / perMs);
    last = now;
    const costOf = (unit: string) => (unit === "tokens" ? size : 1);
    const msToGain = (amount: number, limit: number) =>
      kind === "bucket" ? Math.ceil((amount / limit) * perMs) : perMs - (now % perMs);
    for (const each of limits) each.left = Math.min(each.limit, each.left + refill * each.limit);
    const short = limits.filter(({ unit, left }) => left < costOf(unit));
    const headers: Record<string, string> = {};
    for (const each of limits) {
      const { unit, limit } = each;
      if (short.length === 0) each.left -= costOf(unit);
      const resetMs = msToGain(limit - each.left, limit);
      const reset = vendor === "openai" ? `${resetMs}ms` : new Date(now + resetMs).toISOString();
      for (const [part, value] of Object.entries({ limit, remaining: Math.floor(each.left), reset })) {
        if (vendor)
          headers[
            vendor === "openai" ? `x-ratelimit-${part}-${unit}` : `anthropic-ratelimit-${unit}-${part}`
          ] = String(value);
      }
    }
    if (vendor && short.length > 0) {
      const waitMs = Math.max(...short.map(({ unit, limit, left }) => msToGain(costOf(unit) - left, limit)));
      headers["retry-after"] = String(Math.ceil(waitMs / 1000));
      if (vendor === "openai") headers["retry-after-ms"] = String(waitMs);
    }
    return { accepted: short.length === 0, headers };
  };
}
