import type { ArgumentsCodec } from "./codec";
import { setField, type Fields } from "../json";
import { badSchema } from "../json-schema/bad-schema";
import { readJson, readText } from "../reply/read";
import type { Expectation } from "../reply/screen";
import { resolve } from "./shape";
import type { Parameter, Signature } from "../signature";
import type { Checked, Encoded, Schema, Type, UserSchema } from "../types";
import { userType } from "../json-schema/user-schema";
import { mapChecked, TypeCodec } from "./value";

/** How a list of arguments becomes one object, and back. */
interface Layout {
  schema: Schema;
  /** The name of a flattened parameter, which a model may wrap it in all the same. */
  wrapper?: string;
  pack(args: unknown[]): unknown;
  unpack(value: unknown): unknown[];
}

function byName(parameters: Parameter[]): Layout {
  const visible = parameters.filter(({ schema }) => schema);
  const required = visible.filter(({ optional, rest }) => !optional && !rest).map(({ name }) => name);
  const hasRest = parameters.at(-1)?.rest;
  const properties = Object.fromEntries(visible.map(({ name, schema }) => [name, schema!]));
  return {
    schema: { type: "object", properties, required, additionalProperties: false },
    pack(args) {
      const fields: Fields = {};
      parameters.forEach(({ name, schema, rest }, index) => {
        if (schema) setField(fields, name, rest ? args.slice(index) : args[index]);
      });
      return fields;
    },
    unpack(fields) {
      const args = parameters.map(({ name }) =>
        Object.hasOwn(fields as Fields, name) ? (fields as Fields)[name] : undefined,
      );
      return hasRest ? [...args.slice(0, -1), ...((args.at(-1) as unknown[] | undefined) ?? [])] : args;
    },
  };
}

/** Undefined unless the only visible parameter is an object with named properties. */
function flattened(signature: Signature): Layout | undefined {
  const [sole, ...others] = signature.parameters.filter(({ schema }) => schema);
  return sole && others.length === 0 ? flattenedTo(sole, signature) : undefined;
}

/** The layout that a tool had before optional parameters were added beside its one required object. */
function formerlyFlattened(signature: Signature): Layout | undefined {
  const [sole, ...others] = signature.parameters.filter(
    ({ schema, optional, rest }) => schema && !optional && !rest,
  );
  return sole && others.length === 0 ? flattenedTo(sole, signature) : undefined;
}

function flattenedTo(sole: Parameter, { parameters, $defs }: Signature): Layout | undefined {
  const { type, properties = {}, required = [], "x-type": special } = resolve(sole.schema!, $defs);
  if (type !== "object" || special || Object.keys(properties).length === 0) return undefined;
  // Flattened, it could not be left out, or a default of its own would apply unseen.
  if (sole.optional && (required.length > 0 || Object.keys(sole.schema!.default ?? {}).length > 0))
    return undefined;
  const isLeftOut = (value: unknown): boolean =>
    sole.optional === true && Object.keys(value as object).length === 0;
  return {
    schema: sole.schema!,
    wrapper: sole.name,
    pack: (args) => args[parameters.indexOf(sole)] ?? (sole.optional ? {} : undefined),
    unpack: (value) =>
      parameters
        .filter(({ rest }) => !rest)
        .map((parameter) => (parameter === sole && !isLeftOut(value) ? value : undefined)),
  };
}

function readArguments(expectation: Expectation, text: string): Checked | Promise<Checked> {
  return /^\s*(?:null\s*)?$/.test(text) ? readJson(expectation, {}) : readText(expectation, text);
}

export function argumentsCodec(
  signature: Signature,
  use: "tool" | "llm",
  lookUps?: Type["lookUps"],
): ArgumentsCodec {
  const flat = use === "tool" ? flattened(signature) : undefined;
  const codec = layoutCodec(signature, flat ?? byName(signature.parameters), lookUps);
  const formerLayout = use === "tool" && !flat && formerlyFlattened(signature);
  if (!formerLayout) return codec;
  // A paused run may hold a call in the former layout.
  const former = layoutCodec(signature, formerLayout, lookUps);
  const either = <T>(first: Checked<T>, second: Checked<T>): Checked<T> => (second.ok ? second : first);
  const { restore, read } = codec;
  return Object.assign(codec, {
    restore(encoded: Encoded) {
      const restored = restore(encoded);
      return restored.ok ? restored : either(restored, former.restore(encoded));
    },
    async read(text: string) {
      const args = await read(text);
      // A call with no arguments has left the object out.
      return args.ok || !text.includes(":") ? args : either(args, await former.read(text));
    },
  });
}

function layoutCodec(
  signature: Signature,
  { schema, wrapper, pack, unpack }: Layout,
  lookUps: Type["lookUps"],
): ArgumentsCodec {
  const codec = new TypeCodec({
    schema: { ...schema, $defs: signature.$defs },
    classes: signature.classes,
    lookUps,
  });
  const expectation = (): Expectation => ({
    shape: codec.shape,
    repair: "arguments",
    wrapper: wrapper === undefined ? undefined : { key: wrapper, expected: false },
  });
  return {
    get schema() {
      return codec.schema;
    },
    encode: (args) => codec.encode(pack(args)),
    restore: (encoded) => mapChecked(codec.restore(encoded), unpack),
    decode: async (json) => mapChecked(await readJson(expectation(), json), unpack),
    read: async (text) => mapChecked(await readArguments(expectation(), text), unpack),
  };
}

/** The arguments of a tool that was defined by a schema. The list holds one object. */
export function userArgumentsCodec(schema: UserSchema): ArgumentsCodec {
  const user = userType(schema, { type: "object" });
  if (user.source.type !== "object") {
    throw badSchema(
      "",
      `a tool's parameters must have the type "object"; put the value under a named property`,
    );
  }
  const codec = new TypeCodec({ schema: user.normal });
  const expectation = (): Expectation => ({ shape: codec.shape, repair: "arguments" });
  // A Standard Schema may transform its input, and only the input can be shown, edited and read again.
  const inputs = new WeakMap<unknown[], unknown>();
  const verify = async (checked: Checked): Promise<Checked<unknown[]>> =>
    mapChecked(checked.ok ? await user.verify(checked.value) : checked, (value) => {
      const args = [value];
      inputs.set(args, checked.value);
      return args;
    });
  return {
    dialect: (schema as { $schema?: string }).$schema,
    schema: { ...user.source, properties: user.source.properties ?? {} },
    encode: (args) => codec.encode(inputs.get(args) ?? args[0] ?? {}),
    restore: (encoded) => mapChecked(codec.restore(encoded), (value) => [value]),
    decode: async (json) => verify(await readJson(expectation(), json)),
    read: async (text) => verify(await readArguments(expectation(), text)),
  };
}
