import fc from "fast-check";
import { llm, type Run } from "llmethod";
import { partialReader, revive } from "../../dist/lib/schema/reply/partial";
import type { Outline } from "../../dist/lib/schema/codec/codec";
import { replying } from "./ask";

class Streams {
  @llm() issue(): Run<{ /** @minLength 5 */ name: string; state: "open" | "closed"; at: Date }> {}
  @llm() numbers(): AsyncIterable<number> {}
  @llm() events(): AsyncIterable<{ at: Date }> {}
  @llm() story(): AsyncIterable<string> {}
}

async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const found: T[] = [];
  for await (const item of items) found.push(item);
  return found;
}

describe("through a method", () => {
  const streams = new Streams();

  test("an answer in progress is not judged, and an unfinished literal is withheld", async () => {
    const text = ['{"name":"Jo', 'anna","state":"op', 'en","at":"2027-01', '-02T00:00:00Z"}'];
    const partials = await all(replying(streams, { text }).issue().partials());
    expect(partials.slice(0, 4)).toEqual([
      { name: "Jo" },
      { name: "Joanna" },
      { name: "Joanna", state: "open" },
      { name: "Joanna", state: "open", at: new Date("2027-01-02") },
    ]);
  });

  test.each([
    '{"result":[2,3]}',
    '{"sources":[1,1],"result":[2,"3"]}',
    '[1] says so: {"result":[2,3]}',
    '<think>{"result":[1,1]}</think>\n```json\n[2, 3]\n```',
    'Perhaps\n```json\n{"result":[1,1]}\n```\n</think>{"result":[2,3]}',
  ])("items come only from the result's own list in %j", async (reply) => {
    expect(await all(replying(streams, reply).numbers())).toEqual([2, 3]);
  });

  test("items are decoded as whole results are", async () => {
    const items = await all(replying(streams, '[{"at":"2027-01-02T00:00:00Z"}]').events());
    expect(items).toEqual([{ at: new Date("2027-01-02") }]);
  });

  test("text comes without its thinking, in whole characters", async () => {
    const text = ["\n<thi", "nk>hm</th", "ink>\n\nA \ud83d", "\ude00"];
    expect(await all(replying(streams, { text }).story())).toEqual(["A ", "😀"]);
  });
});

// A run skips snapshots that its reader is too slow for, so these go to the reader itself.
describe("the reader", () => {
  const closed = (properties: object) =>
    ({ type: "object" as const, properties, additionalProperties: false }) as Outline["schema"];
  const date = { type: "string", "x-type": "date" } as const;
  const order = closed({
    id: { type: "string", "x-type": "bigint" },
    total: { type: "number" },
    note: { type: "string" },
    tags: { type: "array", items: { type: "string" }, "x-type": "set" },
    times: { type: "object", additionalProperties: date, "x-type": "map" },
    step: {
      anyOf: [
        closed({ k: { const: "say" }, v: { type: "string" } }),
        closed({ k: { const: "wait" }, v: date }),
      ],
    },
  });

  function snapshots(outline: Outline, pieces: Iterable<string>): unknown[] {
    const reader = partialReader(outline);
    return [...pieces].flatMap((piece) => {
      reader.push(piece);
      const snapshot = reader.snapshot();
      return snapshot ? [snapshot.value] : [];
    });
  }

  test("shows a number, an escape and a surrogate pair only when complete", () => {
    expect(snapshots({ form: "object", schema: order }, '{"total":345,"note":"\\n\\ud83d\\ude00"}')).toEqual([
      {},
      { total: 345 },
      { total: 345, note: "" },
      { total: 345, note: "\n" },
      { total: 345, note: "\n😀" },
    ]);
  });

  test("types what it shows, and withholds the rest", () => {
    const at = "1970-01-01T00:00:00Z";
    const json = { id: "7", tags: ["a"], times: { at }, step: { k: "wait", v: at } };
    const typed = {
      id: 7n,
      tags: new Set(["a"]),
      times: new Map([["at", new Date(0)]]),
      step: { k: "wait", v: new Date(0) },
    };
    const reply = JSON.stringify({ result: { secret: { note: "x" }, total: "many", note: null, ...json } });
    expect(
      snapshots({ form: "wrapped", schema: order }, `Given {x}:\n${reply} Bye {"total":1}`).at(-1),
    ).toEqual(typed);
    expect(revive({ ...json, step: { v: at, k: "wait" } }, order)).toEqual(typed);
  });

  test("never changes a snapshot, and shares its finished parts", () => {
    const [first, second] = snapshots({ form: "wrapped", schema: {} }, [
      '{"result":[{"a":1},{',
      '"b":2}]}',
    ]) as object[][];
    expect(first).toEqual([{ a: 1 }, {}]);
    expect(second![0]).toBe(first![0]);
  });

  test("ends at the same value wherever the text is split, and passes on only the JSON", () =>
    fc.assert(
      fc.property(fc.jsonValue({ stringUnit: "binary" }), fc.integer({ min: 1, max: 9 }), (value, size) => {
        const json = JSON.stringify({ result: [value, JSON.parse('{"__proto__":{"a":1}}')] }, null, 1);
        const pieces = `<think>[1]</think>Here {it} is:\n\`\`\`json\n${json}\n\`\`\``.match(
          new RegExp(`.{1,${size}}`, "gs"),
        )!;
        const outline: Outline = { form: "wrapped", schema: {} };
        expect(JSON.stringify({ result: snapshots(outline, pieces).at(-1) }, null, 1)).toBe(json);
        const reader = partialReader(outline);
        expect(pieces.map((piece) => reader.push(piece)).join("")).toBe(JSON.stringify(JSON.parse(json)));
      }),
      { seed: 2027 },
    ));

  test("shows only declared keys, whatever the text", () => {
    const token = fc.constantFrom(
      ...'{ } [ ] , : " \' \\ / * "note": "result": "step": "x": 1 null <think> </think>'.split(" "),
    );
    fc.assert(
      fc.property(fc.array(token, { size: "medium" }), (pieces) => {
        for (const value of snapshots({ form: "object", schema: order }, pieces)) {
          expect(["note", "step"]).toEqual(expect.arrayContaining(Object.keys(value as object)));
        }
      }),
      { seed: 2027, numRuns: 1000 },
    );
  });

  test("copies in proportion to the reply", () => {
    const reply = JSON.stringify({ result: Array.from({ length: 30_000 }, (_, index) => index) });
    const lists = snapshots({ form: "wrapped", schema: {} }, reply.match(/.{1,4}/g)!) as number[][];
    expect(lists.at(-1)).toHaveLength(30_000);
    expect(lists.reduce((sum, list) => sum + list.length, 0)).toBeLessThan(reply.length * 15);
  });
});
