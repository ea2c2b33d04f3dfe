import type { Codec, Outline, ReadOptions, ResultCodec } from "./codec";
import { notAnAnswer } from "./issues";
import { stringifyInOrder } from "../key-order";
import { NarrowedCodec } from "./narrow";
import { readText, tooLong } from "../reply/read";
import type { Expectation } from "../reply/screen";
import { resolve } from "./shape";
import type { Signature } from "../signature";
import { withoutReasoning } from "../reply/reasoning";
import { UNFINISHED_REASONING } from "../reply/scan";
import { textProblem } from "../reply/text";
import type { Checked, Schema, Type, UserSchema } from "../types";
import { mapChecked, TypeCodec } from "./value";
import { outlineSchema } from "../json-schema/wire";

export function resultType({ result, $defs, classes }: Signature): Type {
  return { schema: $defs ? { ...result, $defs } : result, classes };
}

/** `narrow` is the `returns` option. */
export function resultCodec(type: Type, narrow?: UserSchema): ResultCodec {
  return new ReplyCodec(new TypeCodec(type), narrow);
}

/** The schema of a list's items, with the list's definitions. Undefined for a tuple or anything else. */
function itemSchema(list: Schema): Schema | undefined {
  const { type, items = {}, prefixItems } = resolve(list, list.$defs);
  if (type !== "array" || prefixItems) return undefined;
  return { ...(typeof items === "object" ? items : items ? {} : { not: {} }), $defs: list.$defs };
}

class ReplyCodec implements ResultCodec {
  readonly value: TypeCodec;
  readonly item: Codec | undefined;
  private readonly narrowed: NarrowedCodec | undefined;
  private readonly form: Outline["form"];
  private readonly expectation: Expectation;
  private madeSchema: Schema | undefined;
  private madeOutline: Outline | undefined;

  constructor(declared: TypeCodec, narrow: UserSchema | undefined) {
    const narrowed = (this.narrowed = narrow === undefined ? undefined : NarrowedCodec.of(declared, narrow));
    const { shape, type } = (this.value = narrowed ?? declared);
    // A narrowed string is wrapped, since plain text has no schema to put on the wire.
    const isText = shape.kind === "undefined" || (shape.kind === "string" && !narrowed);
    this.form = isText ? "text" : shape.kind === "object" ? "object" : "wrapped";
    this.expectation = {
      shape: narrowed?.jsonShape ?? shape,
      repair: "result",
      wrapper: { key: "result", expected: this.form === "wrapped" },
    };
    const items = itemSchema(type.schema);
    if (items) {
      const declaredItem = new TypeCodec({
        schema: itemSchema(declared.type.schema) ?? {},
        classes: type.classes,
        lookUps: type.lookUps,
      });
      this.item = narrowed?.items(items, declaredItem) ?? declaredItem;
    }
  }

  get schema(): Schema | undefined {
    if (this.form !== "wrapped") return this.form === "text" ? undefined : this.value.schema;
    if (this.madeSchema) return this.madeSchema;
    const { $defs, ...result } = this.value.schema;
    return (this.madeSchema = {
      type: "object",
      properties: { result },
      required: ["result"],
      additionalProperties: false,
      ...($defs && { $defs }),
    });
  }

  get outline(): Outline {
    return (this.madeOutline ??= { form: this.form, schema: outlineSchema(this.value.type.schema) });
  }

  async read(text: string, { tools = [], repeated }: ReadOptions = {}): Promise<Checked> {
    if (this.form === "text") return this.readPlain(text, tools);
    const checked = readText(repeated ? { ...this.expectation, repeated } : this.expectation, text, tools);
    return this.narrowed ? this.narrowed.finish(await checked) : checked;
  }

  private readPlain(reply: string, tools: readonly string[]): Checked {
    const refusal = tooLong(reply);
    if (refusal) return refusal;
    const isVoid = this.value.shape.kind === "undefined";
    const text = withoutReasoning(reply);
    const problem = text === undefined ? UNFINISHED_REASONING : textProblem(text, tools, isVoid);
    if (problem) return notAnAnswer(problem, reply);
    if (isVoid) return { ok: true, value: undefined };
    const exact = this.value.check(text);
    const trimmed = exact.ok ? exact : this.value.check(text!.trim());
    return trimmed.ok ? trimmed : exact;
  }

  write(value: unknown): Checked<string> {
    return mapChecked(this.value.encode(value), ({ json }) => {
      // APIs refuse an empty message, which a void result would otherwise be.
      if (this.form === "text") return (json as string | null) ?? "Done.";
      return stringifyInOrder(this.form === "wrapped" ? { result: json } : json);
    });
  }
}
