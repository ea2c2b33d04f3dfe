import { argumentsCodec, resultCodec } from "../../dist/lib/schema";
import type { Parameter } from "../../dist/lib/schema/signature";
import type { Schema } from "llmethod";

const text: Schema = { type: "string" };
const object = (properties: Record<string, Schema>): Schema => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});
const codec = (use: "llm" | "tool", ...parameters: Parameter[]) =>
  argumentsCodec({ version: 1, className: "Post", delivery: "value", result: {}, parameters }, use);

describe("arguments that were stored under an earlier signature", () => {
  const to = { name: "to", schema: object({ town: text, postcode: text }) };
  const note = { name: "note", schema: text };
  const place = { town: "Ayr", postcode: "KA7" };
  const stored = { json: { to: place, note: "fragile" } };

  test("are restored after properties and parameters are reordered, and an optional one is added", () => {
    const reordered = { name: "to", schema: object({ postcode: text, town: text }) };
    const restored = codec("llm", note, reordered, { name: "by", schema: text, optional: true }).restore(
      stored,
    );
    expect(restored).toEqual({ ok: true, value: ["fragile", place, undefined] });
  });

  test("are restored when a tool's sole object gains an optional neighbour", async () => {
    const later = codec("tool", to, { ...note, optional: true });
    expect(later.restore({ json: place })).toEqual({ ok: true, value: [place, undefined] });
    expect(await later.read(JSON.stringify(place))).toEqual({ ok: true, value: [place, undefined] });
  });

  test.each<{ change: string; parameters: Parameter[]; issue: object }>([
    { change: "is removed", parameters: [to], issue: { path: "note" } },
    { change: "is added", parameters: [to, note, { name: "by", schema: text }], issue: { path: "by" } },
    {
      change: "has another type",
      parameters: [to, { name: "note", schema: { type: "number" } }],
      issue: { path: "note", message: "expected a number, got a string" },
    },
  ])("are refused when a required parameter $change", ({ parameters, issue }) => {
    expect(codec("llm", ...parameters).restore(stored)).toMatchObject({ ok: false, issues: [issue] });
  });
});

test("each shared type is written once, though in place they would double forty times", async () => {
  const $defs: Record<string, Schema> = { T40: { ...object({ leaf: text }), required: [] } };
  for (let level = 0; level < 40; level++) {
    const next = { $ref: `#/$defs/T${level + 1}` };
    $defs[`T${level}`] = { ...object({ a: next, b: { ...next, maxProperties: 2 } }), required: [] };
  }
  for (const returns of [undefined, { required: ["a"] }]) {
    const result = resultCodec({ schema: { $ref: "#/$defs/T0", $defs } }, returns);
    expect(JSON.stringify(result.schema).match(/"leaf":/g)).toHaveLength(1);
    expect(JSON.stringify(result.outline).length).toBeLessThan(10_000);
  }
});
