import type { Options } from "../index";
import {
  accepted,
  answerKey,
  collect,
  compiled,
  configured,
  jobName,
  memberOf,
  mergeOptions,
  positional,
  refuse,
  resolveModel,
  toolsOf,
  unwrap,
  valueCodecOf,
  type Codec,
  type Encoded,
  type Layer,
  type Member,
  type Merged,
} from "../internal";
import { isRemoteLayer } from "../queue/marks";
import { RowReader } from "./arguments";
import { hashOf } from "./hash";

/** The method of a bulk job, with all the options that its calls will have. */
export class BulkMethod {
  readonly member: Member;
  readonly options: Merged;
  readonly reader: RowReader;
  readonly #instance: object;
  readonly #layers: readonly Layer[];

  constructor(target: object, name: string, options: Options) {
    const { instance, layers } = unwrap(target);
    this.#instance = instance;
    this.member = memberOf(target, name, "llm", "map");
    this.#layers = [...configured(), this.member.llm!, ...layers, options];
    this.options = mergeOptions(this.#layers);
    this.reader = new RowReader(this.member.signature);
    if (this.options.chat) refuse("map", 'rows cannot share a "chat", in which each would see the others.');
  }

  /** Such as `Reviews.mood`. */
  get name(): string {
    return jobName(this.member);
  }

  get hasTools(): boolean {
    return this.options.tools !== undefined || toolsOf(this.#instance).size > 0;
  }

  /** Changes with the signature, the doc comments, and the options that decide an answer. */
  fingerprint(): string {
    const { parameters, result, $defs, doc, classDoc } = this.member.signature;
    // The environment may choose the model. Workers choose their own.
    const model = this.#layers.some(isRemoteLayer) ? this.options.model : resolveModel(this.#layers);
    return hashOf([
      this.name,
      parameters,
      result,
      $defs,
      doc,
      classDoc,
      answerKey({ ...this.options, model }),
    ]);
  }

  /** Throws if the arguments do not fit the parameters. */
  encodeArguments(args: unknown[]): Encoded {
    const { signature } = this.member;
    const list = positional(this.member, args);
    if (list.length > signature.parameters.length && !signature.parameters.at(-1)?.rest) {
      refuse(this.name, `the row has ${args.length} arguments, which is more than the method takes.`);
    }
    return accepted(compiled(signature).callArguments.encode(list), `${this.name}: the arguments`);
  }

  encodeValue(args: unknown[], value: unknown): Encoded {
    return accepted(this.#valueCodec(args).encode(value), `${this.name}: the result`);
  }

  restoreValue(args: unknown[], value: Encoded): unknown {
    return accepted(this.#valueCodec(args).restore(value), `${this.name}: a saved result`);
  }

  /** It depends on the arguments, since a result may refer to them. */
  #valueCodec(args: unknown[]): Codec {
    const { member: declaration } = this;
    const encoded = this.encodeArguments(args);
    return valueCodecOf({
      instance: this.#instance,
      declaration,
      args: positional(declaration, args),
      encoded,
    });
  }

  /** The whole result of one call on `view`. A stream is gathered. */
  async call(view: object, args: unknown[]): Promise<unknown> {
    const { name, signature } = this.member;
    const result = (view as Record<string, (...args: unknown[]) => unknown>)[name]!(
      ...positional(this.member, args),
    );
    const { delivery } = signature;
    return delivery === "text" || delivery === "items"
      ? collect(result as AsyncIterable<unknown>, delivery)
      : result;
  }
}
