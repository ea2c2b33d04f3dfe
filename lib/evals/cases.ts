import { compiled } from "../decorators/compiled";
import type { Member } from "../decorators/store";
import { refuse } from "../errors";
import { positional } from "../fewshot/methods";
import { accepted } from "../accepted";
import type { Codec } from "../schema/codec/codec";
import { asJson } from "../schema/json";
import type { Encoded, Json } from "../schema/types";

export interface Case<Args = unknown[], Value = unknown> {
  args: Args;
  /** The right result. With a metric, it is whatever that needs, or is left out. */
  expected?: Value;
}

/** A case that fits the method. */
export interface Prepared {
  given: Case;
  /** As the method takes them. */
  values: unknown[];
  args: Encoded;
  expected?: Json;
}

/** For the report alone. A metric's `expected` may be a function, or anything else that JSON cannot hold. */
function shown(expected: unknown): Json | undefined {
  try {
    return asJson(expected);
  } catch {
    return undefined;
  }
}

/** Cases often come from a JSON file, where a Date is a string. `json` is the value read in that way. */
function fit<T>(codec: Codec<T>, given: T, json: unknown, what: string): { value: T; encoded: Encoded } {
  const direct = codec.encode(given);
  if (direct.ok) return { value: given, encoded: direct.value };
  const restored = codec.restore({ json: json as Json });
  const value = restored.ok ? restored.value : given;
  return { value, encoded: accepted(codec.encode(value), what) };
}

/** A case that no model could pass would lower the figure silently, so it is refused. */
export function prepare(member: Member, given: Case, hasMetric: boolean, place: string): Prepared {
  const { callArguments, reply } = compiled(member.signature);
  if (!Array.isArray(given?.args)) refuse(place, "write it as { args: [...], expected }.");
  const list = positional(member, given.args);
  const named = member.signature.parameters
    .map(({ name, rest }, index) => [name, rest ? list.slice(index) : list[index]])
    .filter(([, value]) => value !== undefined);
  const { value: values, encoded: args } = fit(
    callArguments,
    list,
    Object.fromEntries(named),
    `${place}: the arguments`,
  );
  const { expected } = given;
  if (hasMetric) return { given, values, args, expected: shown(expected) };
  if (!("expected" in given)) refuse(place, 'it has no "expected". Add that, or give a "metric".');
  return {
    given,
    values,
    args,
    expected: fit(reply.value, expected, expected, `${place}: "expected"`).encoded.json,
  };
}
