import type { Options } from "../index";
import {
  accepted,
  answerKey,
  compiled,
  isComputed,
  jobName,
  positional,
  refuse,
  repeatedMethod,
  resolveModel,
  toolsOf,
  transformedAgain,
  unwrap,
  valueCodecOf,
  type Codec,
  type Encoded,
  type Member,
  type Merged,
  type RepeatedMethod,
} from "../internal";
import { isRemoteLayer } from "../queue/marks";
import { RowReader } from "./arguments";
import { hashOf } from "./hash";
import { ownerOf } from "./owner";

/** The method of a bulk job, with all the options that its calls will have. */
export class BulkMethod {
  readonly member: Member;
  readonly options: Merged;
  readonly reader: RowReader;
  readonly #instance: object;
  readonly #method: RepeatedMethod;

  constructor(target: object, name: string, options: Options) {
    this.#instance = unwrap(target).instance;
    this.#method = repeatedMethod(target, name, options, { caller: "map", inputs: "rows" });
    this.member = this.#method.member;
    this.options = this.#method.options;
    this.reader = new RowReader(this.member.signature);
  }

  /** Such as `Reviews.mood`. */
  get name(): string {
    return jobName(this.member);
  }

  get hasTools(): boolean {
    const { tools } = this.options;
    if (Array.isArray(tools)) return tools.length > 0;
    return tools !== undefined || toolsOf(this.#instance).size > 0;
  }

  /** A hash of each thing that decides an answer, under the name by which an error calls it. */
  fingerprint(): Record<string, string> {
    const { parameters, result, $defs, doc, classDoc } = this.member.signature;
    // These two only make a long row fit, so adding them leaves the finished rows as good as they were.
    const { split, compact, ...options } = this.#withModel();
    const fingerprint: Record<string, string> = {
      "the method's signature": hashOf([this.name, parameters, result, $defs]),
      "a doc comment": hashOf([doc, classDoc]),
    };
    for (const [name, value] of Object.entries(options)) {
      const key = answerKey({ [name]: value });
      if (key !== answerKey({})) fingerprint[`the option "${name}"`] = hashOf(key);
    }
    return fingerprint;
  }

  owner(): Record<string, string> {
    return ownerOf(this.#instance, this.options);
  }

  /** Version 1 of a saved job has this one hash in place of a fingerprint. */
  version1Hash(): string {
    const { parameters, result, $defs, doc, classDoc } = this.member.signature;
    return hashOf([this.name, parameters, result, $defs, doc, classDoc, answerKey(this.#withModel())]);
  }

  /** The environment may choose the model. Workers choose their own. */
  #withModel(): Merged {
    const { layers, options } = this.#method;
    return layers.some(isRemoteLayer) ? options : { ...options, model: resolveModel(layers) };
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

  /** `reply` is the model's, for a value that `returns` had transformed. */
  async restoreValue(view: object, args: unknown[], value: Encoded, reply?: string): Promise<unknown> {
    const restored = accepted(this.#valueCodec(args).restore(value), `${this.name}: a saved result`);
    if (reply === undefined) return restored;
    const returns: unknown = this.options.returns;
    const schema = isComputed(returns) ? await returns(view, ...positional(this.member, args)) : returns;
    return transformedAgain(this.member, schema as Options["returns"], reply, restored);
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
  call(view: object, args: unknown[]): Promise<unknown> {
    return this.#method.call(view, positional(this.member, args));
  }
}
