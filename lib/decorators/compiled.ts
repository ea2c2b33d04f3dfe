import { memo } from "../memo";
import { argumentsCodec, resultCodec, resultType, valueCodec } from "../schema";
import type { ArgumentsCodec, Codec, ResultCodec } from "../schema/codec/codec";
import { withoutExcluded } from "../schema/json-schema/wire";
import type { Signature } from "../schema/signature";

/** What is derived from a signature. Each part is made once, when first needed. */
class Compiled {
  #toolArguments: ArgumentsCodec | undefined;
  #callArguments: ArgumentsCodec | undefined;
  #value: Codec | undefined;
  #sentValue: Codec | undefined;
  #reply: ResultCodec | undefined;
  system: string | undefined;

  constructor(private readonly signature: Signature) {}

  /** The arguments as a model supplies them. */
  get toolArguments(): ArgumentsCodec {
    return (this.#toolArguments ??= argumentsCodec(this.signature, "tool"));
  }

  /** The arguments as a model is shown them. */
  get callArguments(): ArgumentsCodec {
    return (this.#callArguments ??= argumentsCodec(this.signature, "llm"));
  }

  /** The result as a tool gives it, or a person. */
  get value(): Codec {
    return (this.#value ??= valueCodec(resultType(this.signature)));
  }

  /** The result as it is sent on, to a model or a client, if a model or a person has filled it. */
  get sentValue(): Codec {
    const type = resultType(this.signature);
    return (this.#sentValue ??= valueCodec({ ...type, schema: withoutExcluded(type.schema) }));
  }

  /** The result as a model gives it. */
  get reply(): ResultCodec {
    return (this.#reply ??= resultCodec(resultType(this.signature)));
  }
}

export const compiled: (signature: Signature) => Compiled = memo(
  (signature: Signature) => new Compiled(signature),
);
