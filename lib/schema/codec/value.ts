import type { Codec } from "./codec";
import { Decoder } from "./decode";
import { encode } from "./encode";
import { IssueTree, rejected } from "./issues";
import { survey } from "../json";
import { restoreOrders } from "../key-order";
import { TOO_DEEP } from "../limits";
import { readJson } from "../reply/read";
import { shapeOf, type Shape } from "./shape";
import type { Checked, Encoded, Issue, Schema, Type } from "../types";
import { wireSchema } from "../json-schema/wire";

/** Does no work until it is used, so that declaring a method costs nothing. */
export class TypeCodec implements Codec {
  private madeShape: Shape | undefined;
  private madeSchema: Schema | undefined;

  constructor(readonly type: Type) {}

  get shape(): Shape {
    return (this.madeShape ??= shapeOf(this.type));
  }

  get schema(): Schema {
    return (this.madeSchema ??= wireSchema(this.type));
  }

  encode(value: unknown): Checked<Encoded> {
    return encode(this.shape, value);
  }

  async decode(json: unknown): Promise<Checked> {
    return readJson({ shape: this.shape, repair: "result" }, json);
  }

  restore(encoded: Encoded): Checked {
    restoreOrders(encoded.json, encoded.order);
    return this.decodeExactly(encoded, (failure) => failure.redactedIssues());
  }

  /** Checks JSON from a model with no repair. Unlike those of `restore`, its issues quote the value. */
  check(json: unknown): Checked {
    return this.decodeExactly({ json } as Encoded, (failure) => failure.issues());
  }

  private decodeExactly({ json, media }: Encoded, issuesOf: (failure: IssueTree) => Issue[]): Checked {
    if (survey(json).tooDeep) return rejected(`the value is ${TOO_DEEP}`);
    const value = new Decoder({ repair: "none", media }).decode(this.shape, json);
    return value instanceof IssueTree
      ? { ok: false, issues: issuesOf(value), value: json }
      : { ok: true, value };
  }
}

export function valueCodec(type: Type): Codec {
  return new TypeCodec(type);
}

export function mapChecked<T, U>(checked: Checked<T>, change: (value: T) => U): Checked<U> {
  return checked.ok ? { ok: true, value: change(checked.value) } : checked;
}
