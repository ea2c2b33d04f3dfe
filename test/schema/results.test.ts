import fc from "fast-check";
import { llm, withOptions } from "llmethod";
import { scripted } from "llmethod/testing";
import { z } from "zod";
import { issuesOf, pathsOf, replying, watched } from "./ask";

interface Person {
  name: string;
  age?: number;
}
type Figure = { k: "dot" } | { k: "line"; len: number };
type Nest = { left: Nest | null; tag: number } | { left: Nest | null; tag: string };

interface Limited {
  /** @minimum 1 @maximum 5 @integer */
  stars: number;
  /** @minLength 2 @maxLength 3 */
  code: string;
  /** @pattern ^[a-z]+$ */
  slug: string;
  /** @format email */
  email: string;
  /** @minItems 1 @maxItems 2 @uniqueItems */
  tags: string[];
  /** @multipleOf 0.01 @exclusiveMinimum 0 */
  price: number;
  /** @default ["en"] */
  languages: string[];
}

interface Everything {
  text: string;
  amount: number;
  flag?: boolean;
  level: "low" | "high" | 3 | null;
  at: Date;
  big: bigint;
  set: Set<string>;
  map: Map<string, Date[]>;
  record: Record<string, number | null>;
  pair: [string, number, ...boolean[]];
  figures: Figure[];
  either: { a: string } | { a: string; b: bigint };
  more: Everything[];
}

interface Ticket {
  /** Where it goes. */
  category: string;
  due: Date;
  note?: string;
}

class Ask {
  @llm() async person(): Promise<Person> {}
  @llm() async people(): Promise<Person[]> {}
  @llm() async number(): Promise<number> {}
  @llm() async numbers(): Promise<number[]> {}
  @llm() async strings(): Promise<string[]> {}
  @llm() async flag(): Promise<boolean> {}
  @llm() async label(): Promise<"SPAM" | "HAM"> {}
  @llm() async sign(n: number): Promise<"negative" | "zero" | "positive"> {}
  @llm() async date(): Promise<Date> {}
  @llm() async big(): Promise<bigint> {}
  @llm() async text(): Promise<string> {}
  @llm() async maybeText(): Promise<string | null> {}
  /** @returns @maxLength 5 */
  @llm() async word(): Promise<string> {}
  @llm() async nothing(): Promise<void> {}
  @llm() async anything(): Promise<unknown> {}
  @llm() async labels(): Promise<Record<string, string>> {}
  @llm() async price(): Promise<{ price?: number | null }> {}
  @llm() async figure(): Promise<Figure> {}
  @llm() async pair(): Promise<[string, number]> {}
  @llm() async flags(): Promise<[string, ...boolean[]]> {}
  @llm() async events(): Promise<{ at: Date }[]> {}
  @llm() async either(): Promise<{ id: string | number } | { id: string | number; size: number }> {}
  @llm() async twoWays(): Promise<{ v: number } | { v: bigint; w?: true } | { v: boolean } | { v: "TRUE" }> {}
  @llm() async ownResult(): Promise<{ result: string }> {}
  @llm() async limited(): Promise<Limited> {}
  @llm() async nest(): Promise<Nest> {}
  @llm() async echo(value: Everything): Promise<Everything> {}
  @llm() async everything(): Promise<Everything> {}
  @llm() async ticket(): Promise<Ticket> {}
  @llm() async outcome(): Promise<{ home: Person; away: Person } | null> {}
}

type Method = Exclude<keyof Ask, "echo" | "sign">;
const ask = new Ask();
const read = (method: Method, reply: string): Promise<unknown> => replying(ask, reply)[method]();
const ann = { name: "Ann", age: 42 };

describe("a reply with one reading", () => {
  test.each<[Method, string, unknown]>([
    ["person", '```json\n{"name":"Ann","age":42}\n```', ann],
    ["person", '\uFEFF```JSON\r\n{\r\n "name": "Ann",\r\n "age": 42\r\n}\r\n```\r\n', ann],
    ["person", 'Sure [1]! Given {x}, it is {"name":"Ann","age":42}. Anything else?', ann],
    ["person", "{name: 'Ann', /* a guess */ age: 42, // years\n}", ann],
    ["person", '<think>Perhaps {"name":"Bob"} or {"name</think>{"name":"Ann","age":42}', ann],
    ["person", 'Perhaps {"name":"Bob"}.</think>\n{"name":"Ann","age":42}', ann],
    ["person", '{"Name":"Ann","AGE":"42"}', ann],
    ["person", JSON.stringify(JSON.stringify(ann)), ann],
    ["person", '{"result":{"name":"Ann","age":42}}', ann],
    ["person", '{"name":"Ann","age":42,"mood":"fine"}', ann],
    ["person", '{"name":"Ann","age":42}\nAgain: {"age":42,"name":"Ann"}', ann],
    ["person", '{"name":"Ann","age":null}', { name: "Ann" }],
    ["person", "{'name': 'O\\'Neil', 'age': None}", { name: "O'Neil" }],
    ["person", '{"name":"two\nlines"}', { name: "two\nlines" }],
    ["person", '{"name":"<think> ```json {a: 1,} // \\": x"}', { name: '<think> ```json {a: 1,} // ": x' }],
    ["people", '{"result":{"name":"Ann","age":42}}', [ann]],
    ["people", '[{"name":"Ann","age":42}]', [ann]],
    ["people", JSON.stringify({ result: JSON.stringify([ann]) }), [ann]],
    ["number", '{"result":"42"}', 42],
    ["number", '{"reasoning":"6 times 7","Result":42}', 42],
    ["number", "42", 42],
    ["number", "```\n-4.5\n```", -4.5],
    ["number", "The answer is 42.", 42],
    ["number", '{"result":6.02e23}', 6.02e23],
    ["numbers", 'As [1] shows: {"result":[2,3]}', [2, 3]],
    ["numbers", "The primes are [2, 3, 5].", [2, 3, 5]],
    ["flag", "False", false],
    ["label", '{"result":"spam"}', "SPAM"],
    ["label", '"HAM"', "HAM"],
    ["label", "**Spam**\n\nIt asks for money.", "SPAM"],
    ["label", "The term x_{i} is irrelevant. SPAM", "SPAM"],
    ["date", '{"result":"2028-02-29"}', new Date("2028-02-29T00:00:00Z")],
    ["date", '{"result":"2027-01-02 10:00+0200"}', new Date("2027-01-02T08:00:00Z")],
    ["big", '{"result":9007199254740993}', 9007199254740993n],
    ["text", "<think>hm</think>\n\nHello", "Hello"],
    ["text", ' {"a": 1,} ', ' {"a": 1,} '],
    ["maybeText", '{"result":"null"}', "null"],
    ["maybeText", "null", null],
    ["word", "hello\n", "hello"],
    ["nothing", "All done {", undefined],
    ["anything", '{"result":{"a":["1",null]}}', { a: ["1", null] }],
    ["labels", '{"result":"ok","B":"b"}', { result: "ok", B: "b" }],
    ["price", '{"price":null}', { price: null }],
    ["figure", '{"k":"LINE","len":"2"}', { k: "line", len: 2 }],
    ["flags", '{"result":["a",true,false]}', ["a", true, false]],
    ["events", '[{"at":"2027-01-02T00:00:00Z"}]', [{ at: new Date("2027-01-02") }]],
    ["either", '{"result":{"id":"42","size":"7"}}', { id: "42", size: 7 }],
    ["ownResult", '{"result":"x"}', { result: "x" }],
    ["ownResult", '{"result":{"result":"x"}}', { result: "x" }],
  ])("%s reads %j", async (method, reply, value) => {
    expect(await read(method, reply)).toStrictEqual(value);
  });
});

describe("a reply with no reading, or two", () => {
  test.each<[Method, string, RegExp]>([
    ["person", '{"name":"Ann","age":34', /unfinished/],
    ["person", 'For example {"name":"Bob"}. So: {"name":"An', /unfinished/],
    ["person", '<think>{"name":"Bob"}', /thinking/],
    ["person", '{"name":"Bob"}</think>{"name":"Ann"}', /more than one answer/],
    ["person", '{"name":"Ann"} or {"name":"Bob"}', /more than one answer/],
    ["person", 'Like {"name":"Bob"}, but {"name":7}', /more than one answer/],
    ["person", '{"name":"Ann","name":"Bob"}', /two different values/],
    ["person", '{"name":"Ann"}, "age": 42}', /closes before its end/],
    ["person", '{"name": Ann Lee, "friend": {"name":"Bob"}}', /invalid/],
    ["person", '{"name":"Ann "A" Lee"}', /invalid/],
    ["person", '{"name":"C:\\dir"}', /not an escape/],
    ["person", '{"name":"Ann","years":42}', /unknown key/],
    ["person", '{"name":"Ann","Name":"Bob","age":42}', /unknown key/],
    ["person", '{"name":null}', /expected a string, got null/],
    ["person", "I cannot say.", /expected JSON/],
    ["people", '[etc, {"name":"Ann"}]', /expected JSON/],
    ["people", "{}", /"result"/],
    ["number", '{"result":"1,234"}', /expected a number, got "1,234"/],
    ["number", '{"result":""}', /expected a number/],
    ["number", '{"result":9007199254740993}', /exactly/],
    ["number", '{"result":"9007199254740993"}', /exactly/],
    ["number", '{"result":1e999}', /expected a number/],
    ["number", '{"error":404}', /"result".*got an object with "error"/],
    ["number", "Between 3 and 4", /expected JSON/],
    ["number", "2**3", /expected a number/],
    ["number", "```\n34", /expected JSON/],
    ["numbers", "I cannot tell; see [1].", /expected JSON/],
    ["numbers", "[1, 2, // ... and so on\n]", /left out/],
    ["strings", '{"result":"a, b"}', /expected an array, got "a, b"/],
    ["strings", '{"result":"none"}', /expected an array/],
    ["flag", '{"result":"maybe"}', /true or false/],
    ["label", "This is not SPAM", /expected JSON/],
    ["label", "It could be HAM. SPAM", /expected JSON/],
    ["label", '{"result":0}', /one of "SPAM", "HAM", got 0/],
    ["date", '{"result":"03/04/2027"}', /ISO 8601/],
    ["date", '{"result":"2027-02-30T00:00:00Z"}', /real date/],
    ["date", '{"result":"2027-01-02T10:00:00"}', /time zone/],
    ["maybeText", "Sorry, I cannot.", /expected JSON/],
    ["word", "too long", /at most 5 characters/],
    ["anything", '{"result":{"id":12345678901234567890}}', /too large/],
    ["figure", '{"result":{"k":"arc"}}', /one of "dot", "line", got "arc"/],
    ["pair", '{"result":["a",1,2]}', /at most 2 items/],
    ["flags", '{"result":["a",5]}', /true or false, got 5/],
    ["either", '{"result":{"id":1,"size":"big"}}', /size|number/],
    ["twoWays", '{"result":{"v":"True"}}', /more than one way/],
  ])("%s refuses %j", async (method, reply, message) => {
    const issues = await issuesOf(read(method, reply));
    expect(issues.map((issue) => issue.message).join("\n")).toMatch(message);
  });

  test("the model hears every failing path, and its second answer counts", async () => {
    const good = { home: ann, away: ann };
    const bad = '{"result":{"home":{"age":"old"},"away":{"name":[],"age":true}}}';
    const { view, requests } = watched(ask, [bad, { result: good }]);
    expect(await view.outcome()).toEqual(good);
    const feedback = requests[1]!.messages.at(-1)!.content;
    expect(feedback).toContain('home.age: expected a number, got "old"');
    expect(feedback).toContain("home.name: missing; expected a string");
    expect(feedback).toContain("away.name: expected a string, got an array");
    expect(feedback).toContain("away.age: expected a number, got true");
    expect(await pathsOf(read("everything", "{}"))).toHaveLength(12);
  });

  test("__proto__ is a key like any other", async () => {
    for (const reply of ['{"__proto__":{"admin":"yes"}}', "{__proto__: {admin: 'yes'}}"]) {
      const value = (await read("anything", `{"result":${reply}}`)) as object;
      expect(Object.keys(value)).toEqual(["__proto__"]);
      expect("admin" in value).toBe(false);
    }
    const person = await read("person", '{"name":"Ann","age":42,"__proto__":{"admin":true}}');
    expect("admin" in (person as object)).toBe(false);
  });
});

describe("the schema on the wire", () => {
  async function schemaOf(method: Method) {
    const { view, requests } = watched(ask, ["?"], { maxRepairs: 0 });
    await view[method]().catch(() => undefined);
    return requests[0]!.result;
  }

  test("is absent for text, the object itself for an object, and wrapped for the rest", async () => {
    expect(await schemaOf("text")).toBeUndefined();
    expect(await schemaOf("labels")).toEqual({ type: "object", additionalProperties: { type: "string" } });
    expect(await schemaOf("date")).toEqual({
      type: "object",
      properties: { result: { type: "string", format: "date-time" } },
      required: ["result"],
      additionalProperties: false,
    });
    expect((await schemaOf("figure"))!.properties!.result!.anyOf).toHaveLength(2);
  });

  test("has flat unions, and only the definitions that it uses", async () => {
    expect((await schemaOf("price"))!.properties!.price!.anyOf).toEqual([
      { type: "number" },
      { type: "null" },
    ]);
    const recursive = (await schemaOf("everything"))!;
    expect(recursive.type).toBe("object");
    expect(Object.keys(recursive.$defs!)).toEqual(["Everything"]);
    expect(JSON.stringify(recursive)).not.toContain("x-type");
    expect(await schemaOf("person")).not.toHaveProperty("$defs");
  });

  test("asks for labels, so a number is never taken for a position", async () => {
    await issuesOf(replying(ask, "0").sign(0));
    expect(await replying(ask, "zero").sign(0)).toBe("zero");
  });
});

describe("doc tags", () => {
  const good = { stars: 5, code: "😀😀😀", slug: "a", email: "a@example.com", tags: ["x"], price: 0.07 };

  test("let a fitting value through, with a fresh default", async () => {
    const first = (await read("limited", JSON.stringify(good))) as Limited;
    expect(first).toEqual({ ...good, languages: ["en"] });
    first.languages.push("fr");
    expect(await read("limited", JSON.stringify({ ...good, languages: null }))).toHaveProperty("languages", [
      "en",
    ]);
  });

  test.each<[keyof Limited, unknown]>([
    ["stars", 0],
    ["stars", "6"],
    ["stars", 1.5],
    ["code", "a"],
    ["code", "abcd"],
    ["slug", "A"],
    ["email", "nobody"],
    ["tags", []],
    ["tags", ["a", "b", "c"]],
    ["tags", ["a", "a"]],
    ["price", 0],
    ["price", 0.075],
  ])("refuse %s = %j", async (key, value) => {
    expect(await pathsOf(read("limited", JSON.stringify({ ...good, [key]: value })))).toEqual([key]);
  });
});

describe("returns", () => {
  const reply = (category: string) => JSON.stringify({ category, due: "2027-01-02T00:00:00Z", note: "n" });

  test.each([
    ["JSON Schema", { properties: { category: { enum: ["billing", "bugs"] } } }],
    ["Zod", z.object({ category: z.enum(["billing", "bugs"]) })],
  ])("in %s narrows the type, and keeps its descriptions and dates", async (_, returns) => {
    const { view, requests } = watched(ask, [reply("other"), reply("Bugs")], { returns });
    expect(await view.ticket()).toEqual({ category: "bugs", due: new Date("2027-01-02"), note: "n" });
    expect(requests[0]!.result!.properties!.category).toEqual({
      type: "string",
      description: "Where it goes.",
      enum: ["billing", "bugs"],
    });
  });

  test.each([true as const, { deprecated: true }, { $comment: "Any." }])(
    "takes %j, which allows anything",
    async (returns) => {
      expect(await watched(ask, ["4"], { returns }).view.number()).toBe(4);
    },
  );

  test("turns a string into a choice", async () => {
    const { view, requests } = watched(ask, ["c", "B"], { returns: { enum: ["a", "b"] } });
    expect(await view.text()).toBe("b");
    expect(requests[0]!.result!.properties!.result!.enum).toEqual(["a", "b"]);
  });

  test("cannot loosen the declared type, and is enforced whole", async () => {
    const options = { maxRepairs: 0 };
    await issuesOf(watched(ask, ["too long"], { ...options, returns: { maxLength: 99 } }).view.word());
    await issuesOf(watched(ask, ["13"], { ...options, returns: { not: { const: 13 } } }).view.number());
    const even = z.number().refine(async (n) => n % 2 === 0, "must be even");
    const [issue] = await issuesOf(watched(ask, ["3"], { ...options, returns: even }).view.number());
    expect(issue!.message).toBe("must be even, got 3");
    await expect(watched(ask, [], { returns: { type: "string" } }).view.number()).rejects.toMatchObject({
      code: "setup",
    });
  });

  test("gives an unknown result its type", async () => {
    const returns = z.object({ words: z.string().transform((text) => text.split(" ")) });
    const { view } = watched(ask, ['{"words":"a b"}'], { returns });
    expect(await view.anything()).toEqual({ words: ["a", "b"] });
  });
});

describe("limits", () => {
  const nest = (depth: number, leaf: string) => '{"left":'.repeat(depth) + leaf + ',"tag":"a"}'.repeat(depth);

  test("nested unions are tried once each, whether they fit or not", async () => {
    expect(JSON.stringify(await read("nest", nest(490, "null")))).toBe(nest(490, "null"));
    expect(await pathsOf(read("nest", nest(490, "7")))).toEqual([Array(490).fill("left").join(".")]);
  });

  test.each([
    ["deep", nest(501, "null"), /limit of 500 levels/],
    ["deep and unfinished", "[".repeat(100_000), /limit of 500 levels/],
    ["scattered", "[1] ".repeat(1001), /more than 1000 pieces/],
    ["long", " ".repeat(16_000_001), /limit of 16000000/],
  ])("a reply that is too %s is refused", async (_, reply, message) => {
    expect((await issuesOf(read("nest", reply)))[0]!.message).toMatch(message);
  });
});

describe("properties", () => {
  const seeded = { seed: 2027, numRuns: 150 };
  const text = fc.oneof(
    fc.string({ unit: "binary", maxLength: 6 }),
    fc.constantFrom("42", "null", "result", "{}", '":'),
  );
  const key = fc.oneof(text, fc.constantFrom("__proto__", "constructor"));
  const number = fc.double({ noNaN: true, noDefaultInfinity: true }).map((n) => n + 0);
  const date = fc.date({ noInvalidDate: true });
  const few = <T>(item: fc.Arbitrary<T>) => fc.array(item, { maxLength: 2 });
  const record = <T>(model: { [K in keyof T]: fc.Arbitrary<T[K]> }) =>
    fc.record<T>(model, { noNullPrototype: true });
  const values = (depth: number): fc.Arbitrary<Everything> =>
    fc
      .tuple(
        record<Omit<Everything, "flag">>({
          text,
          amount: number,
          level: fc.constantFrom<Everything["level"]>("low", "high", 3, null),
          at: date,
          big: fc.bigInt(),
          set: few(text).map((items) => new Set(items)),
          map: few(fc.tuple(key, few(date))).map((entries) => new Map(entries)),
          record: few(fc.tuple(key, fc.option(number))).map((entries) => Object.fromEntries(entries)),
          pair: fc.tuple(text, number, few(fc.boolean())).map(([a, b, rest]) => [a, b, ...rest]),
          figures: few(
            fc.oneof(
              fc.constant<Figure>({ k: "dot" }),
              number.map((len): Figure => ({ k: "line", len })),
            ),
          ),
          either: fc.oneof(record({ a: text }), record({ a: text, b: fc.bigInt() })),
          more: depth > 0 ? few(values(depth - 1)) : fc.constant([]),
        }),
        fc.constantFrom({}, { flag: true }, { flag: false }),
      )
      .map(([value, flag]) => ({ ...value, ...flag }));

  /** The JSON that a model is sent for the value. Rejects if the value does not fit its type. */
  async function encoded(value: Everything): Promise<string> {
    const { view, requests } = watched(ask, ["?"], { maxRepairs: 0 });
    await issuesOf(view.echo(value));
    const { content } = requests[0]!.messages.at(-1)!;
    return JSON.stringify(JSON.parse(content.slice(content.indexOf("{"))).value);
  }

  test("encoding and then decoding returns every value, also from a fence", () =>
    fc.assert(
      fc.asyncProperty(values(1), async (value) => {
        const json = await encoded(value);
        expect(await read("everything", json)).toEqual(value);
        expect(await read("everything", `Here:\n\`\`\`json\n${json}\n\`\`\``)).toEqual(value);
      }),
      seeded,
    ));

  test("whatever decodes also validates", async () => {
    const figure = z.union([
      z.strictObject({ k: z.literal("dot") }),
      z.strictObject({ k: z.literal("line"), len: z.number() }),
    ]);
    const oracle: z.ZodType = z.strictObject({
      text: z.string(),
      amount: z.number(),
      flag: z.boolean().optional(),
      level: z.literal(["low", "high", 3, null]),
      at: z.date(),
      big: z.bigint(),
      set: z.set(z.string()),
      map: z.map(z.string(), z.array(z.date())),
      record: z.record(z.string(), z.number().nullable()),
      pair: z.tuple([z.string(), z.number()], z.boolean()),
      figures: z.array(figure),
      either: z.strictObject({ a: z.string(), b: z.bigint().optional() }),
      more: z.array(z.lazy(() => oracle)),
    });
    const stranger = fc.oneof(
      fc.jsonValue({ maxDepth: 1 }),
      fc.constantFrom("3", "LOW", "true", "2027-01-02", null, undefined),
    );
    const outcomes = { accepted: 0, refused: 0 };
    await fc.assert(
      fc.asyncProperty(values(0), fc.nat(25), stranger, async (value, place, replacement) => {
        let count = 0;
        const reply = JSON.stringify(JSON.parse(await encoded(value)), (_, part) =>
          count++ === place ? replacement : part,
        );
        const call = read("everything", reply ?? "");
        const accepted = await call.then(
          () => true,
          () => false,
        );
        outcomes[accepted ? "accepted" : "refused"]++;
        if (accepted) oracle.parse(await call);
        else await issuesOf(call);
      }),
      { ...seeded, numRuns: 300 },
    );
    expect(Math.min(outcomes.accepted, outcomes.refused)).toBeGreaterThan(30);
  });

  test("no strict prefix of an object reply decodes", () =>
    fc.assert(
      fc.asyncProperty(
        fc.jsonValue({ maxDepth: 2 }),
        fc.constantFrom("", "Here:\n```json\n"),
        async (result, lead) => {
          const reply = lead + JSON.stringify({ result: [{ result: 345 }, result] });
          for (let length = 0; length < reply.length; length++) {
            const model = scripted([reply.slice(0, length)]);
            await issuesOf(withOptions(ask, { model, maxRepairs: 0 }).anything());
          }
        },
      ),
      { ...seeded, numRuns: 25 },
    ));
});
