import { checkVersion, messageOf, refuse } from "../errors";
import { formatIssues, valueCodec } from "../schema";
import { copyJson } from "../schema/json";
import { restoreOrders } from "../schema/key-order";
import type { Schema } from "../schema/types";
import { FEWSHOT_VERSION, type StoredFewShot } from "./example";

const object = (properties: Record<string, Schema>, required: string[]): Schema => ({
  type: "object",
  properties,
  required,
  additionalProperties: false,
});
const list = (items: Schema, minItems = 0): Schema => ({ type: "array", items, minItems });
const text: Schema = { type: "string", minLength: 1 };

const media = list(object({ mediaType: text, name: text, data: text, url: text }, ["mediaType"]));
const call = object(
  { tool: text, external: { const: true }, args: {}, result: {}, error: text, text, media },
  ["tool", "args"],
);
const order = list({ ...list(list({ type: "string" }), 2), maxItems: 2 });
const example = object({ method: text, args: {}, media, calls: list(list(call, 1)), result: {}, order }, [
  "method",
  "args",
  "result",
]);
const nearest = object({ k: { type: "integer", minimum: 1 }, by: { enum: ["words", "embedding"] } }, [
  "k",
  "by",
]);
const FORMAT = object({ version: { const: FEWSHOT_VERSION }, nearest, examples: list(example) }, [
  "version",
  "examples",
]);

const PLACE = "FewShot.from";

function parse(json: string): unknown {
  try {
    return JSON.parse(json.trim());
  } catch (error) {
    return refuse(
      PLACE,
      `the text is not JSON (${messageOf(error)}). Pass the contents of the file, read as UTF-8.`,
    );
  }
}

/** A private copy of stored examples, given as text or parsed. Only the format is checked here. */
export function readStored(json: unknown): StoredFewShot {
  const given = (typeof json === "string" ? parse(json) : copyJson(json ?? null)) as {
    version?: unknown;
  } | null;
  if (typeof given?.version !== "number")
    refuse(PLACE, 'these are not stored examples, which have a "version". Pass what toJSON() gave.');
  checkVersion(given, FEWSHOT_VERSION, `${PLACE}: the set of examples`);
  const read = valueCodec({ schema: FORMAT }).restore({ json: given as never });
  if (!read.ok)
    refuse(PLACE, `the examples are not in the form that toJSON() gives:\n${formatIssues(read.issues)}`);
  const stored = given as StoredFewShot;
  for (const [index, example] of stored.examples.entries()) {
    restoreOrders(example, example.order);
    const odd = (example.calls ?? [])
      .flat()
      .find((each) => ["result", "error", "text"].filter((key) => key in each).length !== 1);
    if (odd)
      refuse(
        PLACE,
        `in example ${index + 1}, the call of "${odd.tool}" needs exactly one of "result", "error" and "text".`,
      );
  }
  return stored;
}
