// A result on its way to another process, or to a later `resume`. Handles belong to one run, and a search
// might find a quotation in another place, so both travel in a table beside the value.
import { newId } from "../hash";
import { resultType, valueCodec } from "../schema";
import type { Codec } from "../schema/codec/codec";
import { mapChecked } from "../schema/codec/value";
import type { Json, JsonObject, LookUp } from "../schema/types";
import { QUOTE, type Referring } from "./kinds";
import { isQuote } from "./quotes";
import type { Records, StoredRecord } from "./records";

/** The strings that stand for records and quotations in `value` are the keys of `table`. */
type Stored = { value: Json; table: JsonObject };

export function storedCodec({ signature, kinds }: Referring, records: Records): Codec {
  function withTable(table: JsonObject): Codec {
    // Random, so that a plain string in a union such as `T | string` is never taken for a key.
    const prefix = newId();
    let count = 0;
    const lookUp = (store: (value: unknown) => unknown, load: (row: Json) => unknown): LookUp => ({
      expected: "a stored record or quotation",
      read: (key) => (Object.hasOwn(table, key) ? load(table[key]!) : undefined),
      write(value) {
        const row = store(value);
        if (row === undefined) return undefined;
        const key = `${prefix}${count++}`;
        table[key] = row as Json;
        return key;
      },
    });
    const lookUps: Record<string, LookUp> = {
      [QUOTE]: lookUp(
        (value) => (isQuote(value) ? { ...value } : undefined),
        (row) => (isQuote(row) ? { ...(row as JsonObject) } : undefined),
      ),
    };
    for (const [key, kind] of kinds)
      lookUps[key] = lookUp(
        (value) => records.store(value, kind),
        (row) => (isQuote(row) ? undefined : records.load(row as StoredRecord, kind)),
      );
    return valueCodec({ ...resultType(signature), lookUps });
  }
  const restore: Codec["restore"] = ({ json, ...rest }) => {
    const { value, table = {} } = (json ?? {}) as Stored;
    return withTable(table).restore({ json: value, ...rest });
  };
  return {
    schema: {},
    encode(value) {
      const table: JsonObject = {};
      return mapChecked(withTable(table).encode(value), ({ json, ...rest }) => ({
        json: { value: json, table },
        ...rest,
      }));
    },
    decode: async (json) => restore({ json: json as Json }),
    restore,
  };
}
