// Results that cannot be made up: the model names a record by a handle, or copies a passage, and we look it up.
import type { Message } from "../models/model";
import { argumentsCodec, resultCodec, resultType } from "../schema";
import type { ArgumentsCodec, Codec, ResultCodec } from "../schema/codec/codec";
import { shapeOf } from "../schema/codec/shape";
import { mapChecked } from "../schema/codec/value";
import { asJsonText } from "../schema/json";
import { withOrdersOf } from "../schema/key-order";
import { outlineSchema } from "../schema/json-schema/wire";
import type { Signature } from "../schema/signature";
import type { Checked, Encoded, Json, JsonObject, LookUp, Schema } from "../schema/types";
import { Tool } from "../tool/tool";
import { withoutHandles } from "./handles";
import { QUOTE, referringParameters, referringResult, type RecordKind, type Referring } from "./kinds";
import { withHandlesListed } from "./listing";
import { quotesOnTheWire } from "./quotes";
import { highestHandle, Records, type OwnValues, type RecordsMemory } from "./records";
import { storedCodec } from "./stored";

/** More handles than this are not listed in a schema, where they would cost more tokens than they save. */
const MAX_LISTED = 100;

export interface ReferringCall {
  /** Absent for a task, whose result refers to nothing. */
  signature?: Signature;
  args: unknown[];
  encoded: Encoded;
  tools: readonly Tool[];
  /** The run's own messages so far. */
  messages(): readonly Message[];
  memory: RecordsMemory;
  ownValues?: OwnValues;
}

export function newMemory(earlier: readonly Message[] = []): RecordsMemory {
  return { after: highestHandle(earlier.map(({ content }) => content)), fromTools: {} };
}

/** The handles and quotations of one call, and the codecs that use them. */
export class References {
  /** The arguments as the model reads them. */
  readonly input: Encoded;
  readonly #records: Records;
  readonly #kinds: RecordKind[];
  readonly #quotes: LookUp;
  #messagesRead = 0;

  constructor(private readonly call: ReferringCall) {
    const { signature, args, encoded, tools, memory, ownValues } = call;
    const referring = tools.flatMap(({ parts }) =>
      parts.refers ? referringParameters(parts.refers.signature) : [],
    );
    if (signature?.refers?.result) referring.unshift(referringResult(signature));
    this.#kinds = referring.flatMap(({ kinds }) => [...kinds.values()]);
    this.#records = new Records(this.#kinds, memory, ownValues);
    const parameters = signature?.parameters ?? [{ name: "text", schema: {}, rest: undefined }];
    const values = parameters.map(({ name, rest }, index) => [name, rest ? args.slice(index) : args[index]]);
    const properties = Object.fromEntries(parameters.map(({ name, schema = {} }) => [name, schema]));
    const shape = shapeOf({ schema: { type: "object", properties, $defs: signature?.$defs } });
    const json = this.#records.addArguments(encoded.json as JsonObject, Object.fromEntries(values), shape);
    this.input = { ...encoded, json };
    this.#quotes = quotesOnTheWire(this.#records.texts);
  }

  /** The records, brought up to date with the tool results that the model has read. */
  #catchUp(): Records {
    const messages = this.call.messages();
    for (const { role, content } of messages.slice(this.#messagesRead))
      if (role === "tool") this.#records.noteShown(content);
    this.#messagesRead = messages.length;
    return this.#records;
  }

  #onTheWire({ kinds }: Referring): Record<string, LookUp> {
    const records = [...kinds].map(([key, kind]) => [key, this.#records.onTheWire(kind)] as const);
    return { ...Object.fromEntries(records), [QUOTE]: this.#quotes };
  }

  /** The codec of the method's reply. `declared` is that of the same type without handles. */
  result(declared: ResultCodec): ResultCodec {
    const { signature, tools } = this.call;
    if (!signature?.refers?.result) return declared;
    const referring = referringResult(signature);
    const type = resultType(referring.signature);
    const lookUps = this.#onTheWire(referring);
    const wire = resultCodec({ ...type, lookUps });
    let listed: { key: string; schema: Schema | undefined } | undefined;
    const schema = (): Schema | undefined => {
      const handles = new Map<string, string[]>();
      for (const [key, kind] of referring.kinds) {
        const list = this.#catchUp().list(kind, MAX_LISTED);
        // A tool may yet give the first record of a `Ref`.
        if (list && (list.length > 0 || kind.parameter || tools.length === 0)) handles.set(key, list);
      }
      const key = JSON.stringify([...handles]);
      // The same object while the handles are the same, so that its serialised form is reused.
      if (listed?.key !== key)
        listed = {
          key,
          schema: resultCodec({ ...type, schema: withHandlesListed(type.schema, handles) }).schema,
        };
      return listed.schema;
    };
    return {
      get schema() {
        return schema();
      },
      value: declared.value,
      item: wire.item,
      outline: { ...wire.outline, lookUps, valueSchema: outlineSchema(resultType(signature).schema) },
      read: (text, options) => (this.#catchUp(), wire.read(text, options)),
      write: (value) => (this.#catchUp(), wire.write(value)),
    };
  }

  /** Carries the result to another process or a later call, where an argument's place gives it back its identity. */
  stored(): Codec {
    return storedCodec(referringResult(this.call.signature!), this.#records);
  }

  /** The tool as this call has it: its `Ref` parameters take handles, and the records in its result get them. */
  tool(tool: Tool): Tool {
    const { parts, result } = tool;
    const seesRecords = this.#kinds.some(({ parameter }) => !parameter);
    if (!parts.refers && !seesRecords) return tool;
    return new Tool({
      ...parts,
      ...(parts.refers && { arguments: this.#arguments(tool), run: parts.refers.run }),
      ...(seesRecords && {
        result: this.#withHandles(result),
        full: parts.full && { outline: parts.full.outline, value: this.#withHandles(parts.full.value) },
      }),
    });
  }

  #withHandles(declared: Codec): Codec {
    const bare = (json: unknown): Json =>
      withOrdersOf(json, JSON.parse(withoutHandles(asJsonText(json))) as Json);
    return {
      get schema() {
        return declared.schema;
      },
      encode: (value) =>
        mapChecked(declared.encode(value), (encoded) => ({
          ...encoded,
          json: this.#records.addResult(encoded.json, value),
        })),
      decode: (json) => declared.decode(bare(json)),
      restore: (encoded) => declared.restore({ ...encoded, json: bare(encoded.json) }),
    };
  }

  /** The arguments of a tool as the model writes them. */
  wireArguments({ parts }: Tool): ArgumentsCodec {
    if (!parts.refers) return parts.arguments;
    const referring = referringParameters(parts.refers.signature);
    this.#catchUp();
    return argumentsCodec(referring.signature, "tool", this.#onTheWire(referring));
  }

  /** People, hooks and events see the whole record, and what they hand back must be one that the run has seen. */
  #arguments(tool: Tool): ArgumentsCodec {
    const declared = tool.parts.arguments;
    const wire = this.wireArguments(tool);
    const either = async (
      first: Promise<Checked<unknown[]>>,
      whole: () => Promise<Checked<unknown[]>>,
    ): Promise<Checked<unknown[]>> => {
      const byHandle = await first;
      const given = byHandle.ok ? undefined : await whole();
      const handles = given?.ok ? mapChecked(wire.encode(given.value), ({ json }) => json) : undefined;
      return handles?.ok ? wire.decode(handles.value) : byHandle;
    };
    return {
      schema: wire.schema,
      encode: (args) => declared.encode(args),
      restore: (encoded) => declared.restore(encoded),
      decode: (json) => (this.#catchUp(), either(wire.decode(json), () => declared.decode(json))),
      read: (text) => (this.#catchUp(), either(wire.read(text), () => declared.read(text))),
    };
  }
}
