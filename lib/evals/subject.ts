import { isDeepStrictEqual } from "node:util";
import { withOptions, type Json, type Options, type RunEvent } from "../index";
import {
  accepted,
  asJson,
  checkArgumentCount,
  checkOptions,
  compiled,
  isPlainData,
  jobName,
  observed,
  positional,
  refuse,
  repeatedMethod,
  resultType,
  valueCodec,
  wholeResult,
  type Codec,
  type Encoded,
  type Signature,
} from "../internal";
import { observing } from "./observe";

/** What is scored: an `@llm` method, or any function. `place` names a case in an error. */
export interface Subject {
  readonly name: string;
  readonly signature?: Signature;
  readonly signal: AbortSignal | undefined;
  /** The arguments as the subject takes them, and as a report shows them. */
  fitArguments(args: unknown[], place: string): { values: unknown[]; args: Encoded };
  fitExpected(expected: unknown, place: string): Json | undefined;
  /** Gives the whole result, and adds the events of its runs to `events`. */
  call(values: unknown[], options: Options, events: RunEvent[]): Promise<unknown>;
  encode(value: unknown): Json | undefined;
  equals(value: unknown, expected: { given: unknown; json: Json | undefined }): boolean;
}

/** For the report alone. It is undefined for a function, or anything else that JSON cannot hold. */
export function shown(value: unknown): Json | undefined {
  try {
    return asJson(value);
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

export function methodSubject(instance: object, name: string, options: Options, caller: string): Subject {
  const method = repeatedMethod(instance, name, checkOptions(options, caller), { caller, inputs: "cases" });
  const { member } = method;
  const { signature } = member;
  const { callArguments, reply } = compiled(signature);
  const target = withOptions(instance, options);
  // The result type without its classes, whose private state would make or hide a difference.
  const plain = valueCodec({ schema: resultType(signature).schema });
  const encode = (value: unknown): Json => accepted(reply.value.encode(value), "the result").json;
  return {
    name: jobName(member),
    signature,
    signal: method.options.signal,
    fitArguments(args, place) {
      checkArgumentCount(member, args, place);
      const list = positional(member, args);
      const named = signature.parameters
        .map(({ name, rest }, index) => [name, rest ? list.slice(index) : list[index]])
        .filter(([, value]) => value !== undefined);
      const { value, encoded } = fit(
        callArguments,
        list,
        Object.fromEntries(named),
        `${place}: the arguments`,
      );
      return { values: value, args: encoded };
    },
    fitExpected: (expected, place) =>
      fit(reply.value, expected, expected, `${place}: "expected"`).encoded.json,
    call: (values, layer, events) => method.call(observed(withOptions(target, layer), events), values),
    encode,
    // As values of the declared type: a literal equals an instance, and the order of a Set does not count.
    equals: (value, { json }) =>
      isDeepStrictEqual(plain.restore({ json: encode(value) }), plain.restore({ json: json! })),
  };
}

export function functionSubject(
  work: (...args: unknown[]) => unknown,
  { signal, ...others }: Options,
  caller: string,
): Subject {
  const [option] = Object.keys(checkOptions(others, caller));
  if (option)
    refuse(
      caller,
      `"${option}" cannot reach the calls that a function makes. Give it to them with withOptions.`,
    );
  return {
    name: work.name || "function",
    signal,
    fitArguments: (values) => ({ values, args: { json: values.map((value) => shown(value) ?? null) } }),
    fitExpected: shown,
    call: (values, { cache }, events) =>
      observing(events, async () => whole(await work(...values)), cache === false ? cache : undefined),
    encode: shown,
    // An `expected` that is plain JSON, as from a file, is compared with the result's JSON.
    equals: (value, { given, json }) =>
      isDeepStrictEqual(value, given) || (isJson(given) && isDeepStrictEqual(shown(value), json)),
  };
}

function isJson(value: unknown): boolean {
  if (typeof value !== "object")
    return ["string", "boolean"].includes(typeof value) || Number.isFinite(value);
  if (value === null) return true;
  return isPlainData(value) && Object.values(value).every(isJson);
}

/** A function declares no type, so a stream of strings is taken for text. */
async function whole(result: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(result))) return result;
  const pieces = (await wholeResult(result, "items")) as unknown[];
  return pieces.length > 0 && pieces.every((piece) => typeof piece === "string") ? pieces.join("") : pieces;
}
