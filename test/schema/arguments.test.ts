import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { defineTool, llm, Media, tool, type Options, type ToolContext } from "llmethod";
import { z } from "zod";
import { watched } from "./ask";

interface User {
  name: string;
  passwordHash: string;
}
interface Link {
  next: Link[];
}

interface Settings {
  /** @default light */
  theme: string;
  size: number;
}
interface Row {
  id: number;
  save(): void;
}
class Money {
  constructor(readonly cents: number) {}
  toJSON(): string {
    return (this.cents / 100).toFixed(2);
  }
}
class Member {
  name = "Ann";
  email = "ann@example.com";
  password = "secret";
  toJSON() {
    return { name: this.name, email: this.email };
  }
}
class Login {
  name = "Ann";
  password = "secret";
  toJSON(): Record<string, unknown> {
    return { name: this.name, undeclared: "secret" };
  }
}
class Thermostat {
  #degrees = 0;
  get degrees(): number {
    return this.#degrees;
  }
  set degrees(value: number) {
    if (value > 30) throw new Error("too hot");
    this.#degrees = value;
  }
}

class Desk {
  ran: unknown[][] = [];

  @tool() remove(path: string, dryRun?: boolean): void {
    this.ran.push([path, dryRun]);
  }
  @tool() search(context: ToolContext, query: { text: string; since?: Date }): void {
    this.ran.push([typeof context.callId, query]);
  }
  @tool() sum(start = 10, ...more: number[]): void {
    this.ran.push([start, ...more]);
  }
  @tool() tag(labels: Record<string, string>): void {
    this.ran.push([labels]);
  }
  @tool() now(): void {
    this.ran.push([]);
  }
  @tool() users(): (Pick<User, "name"> | null)[] {
    const row: User = { name: "Ann", passwordHash: "secret" };
    return [row, null];
  }
  @tool() loose(): unknown {
    return { at: new Date(0), big: 1n, set: new Set([1]), map: new Map([["a", 1]]), skipped: undefined };
  }

  @tool() change(patch: Partial<Settings>): void {
    this.ran.push([patch]);
  }
  @tool() heat(thermostat: Thermostat): void {
    this.ran.push([thermostat.degrees]);
  }
  @tool() rate(/** @minimum 2 */ stars: 1 | 2 | 3): void {
    this.ran.push([stars]);
  }
  @tool({ confirm: true }) pay({ order, amount = 500 }: { order: number; amount?: number }): void {
    this.ran.push([order, amount]);
  }
  @tool() prices(): (Money | URL | null)[] {
    return [new Money(150), new URL("https://example.com"), null];
  }
  @tool() members(): [Member, Omit<Member, "email" | "password">] {
    return [new Member(), new Member()];
  }
  @tool() either(): Record<string, unknown> | Member {
    return new Member();
  }
  @tool() dictionary(): Record<string, object> {
    return { member: new Member(), error: Object.assign(new Error("refused"), { token: "secret" }) };
  }
  @tool() login(): Login {
    return new Login();
  }
  @tool() row(): Row | (Row & { note: unknown }) {
    return { id: 1, save() {} };
  }
  @tool() caught(): unknown {
    return [Object.assign(new Error("refused"), { token: "secret" }), new Map([[{ a: 1 }, 1]])];
  }

  @llm() async convert({ amount, unit = "kg" }: { amount?: number; unit?: string } = {}): Promise<string> {}
  @llm({ returns: { properties: { theme: { enum: ["dark"] } } } }) async settings(): Promise<Settings> {}
  @llm() async work(): Promise<string> {}
  @llm() async greet(user: Pick<User, "name">, /** @minimum 1 */ times: number): Promise<string> {}
  @llm() async weigh(amount: number, unit = "kg"): Promise<string> {}
  @llm() async count(visits: Record<string, number>): Promise<string> {}
  @llm() async follow(link: Link): Promise<string> {}
  @llm() async compare(pictures: { before: Media; after: Media | null }): Promise<string> {}
}

async function call(name: string, args: string, options?: Options) {
  const desk = new Desk();
  const { view, requests } = watched(desk, [{ calls: [{ name, args }] }, "done"], options);
  await view.work();
  const { parameters } = requests[0]!.tools.find((offered) => offered.name === name)!;
  return { ran: desk.ran, heard: requests[1]!.messages.at(-1)!.content, parameters };
}

describe("a tool's arguments", () => {
  test.each<[string, string, unknown[]]>([
    ["remove", '{"path":"a","dry_run":"true"}', ["a", true]],
    ["remove", '{"path":"a","dryRun":null}', ["a", undefined]],
    ["remove", JSON.stringify('{"path":"a"}'), ["a", undefined]],
    ["search", '{"text":"a","since":"2027-01-02"}', ["string", { text: "a", since: new Date("2027-01-02") }]],
    ["search", '{"query":{"text":"a"}}', ["string", { text: "a" }]],
    ["sum", "{}", [10]],
    ["sum", '{"start":1,"more":[2,"3"]}', [1, 2, 3]],
    ["tag", '{"labels":{"env":"test"}}', [{ env: "test" }]],
    ["now", "", []],
    ["change", '{"size":9}', [{ size: 9 }]],
    ["heat", '{"degrees":20}', [20]],
  ])("%s runs on %j", async (name, args, expected) => {
    expect((await call(name, args)).ran).toEqual([expected]);
  });

  test.each<[string, string, RegExp]>([
    ["remove", '{"path":"a","dry":true}', /dry: unknown key; expected "path", "dryRun"/],
    ["remove", '{"path":"a","dryRun":false,"force":true}', /force: unknown key/],
    ["remove", '{"path":"Dear Jo', /unfinished/],
    ["remove", '{"path":"a"}{"path":"b"}', /more than one/],
    ["remove", "", /path: missing/],
    ["heat", '{"degrees":40}', /degrees: too hot/],
    ["rate", '{"stars":1}', /stars: expected at least 2/],
    ["tag", '{"labels":{"env":1}}', /labels.env: expected a string, got 1/],
  ])("%s does not run on %j", async (name, args, message) => {
    const { ran, heard } = await call(name, args);
    expect(ran).toEqual([]);
    expect(heard).toMatch(message);
  });

  test("a person sees a destructured default that will run", async () => {
    const seen: unknown[] = [];
    const { ran } = await call("pay", '{"order":1}', { confirm: ({ args }) => seen.push(args) > 0 });
    expect([seen, ran]).toEqual([[{ order: 1, amount: 500 }], [[1, 500]]]);
  });

  test("a sole object is flattened, and a dictionary keeps its name and its values' type", async () => {
    expect(Object.keys((await call("search", "{}")).parameters.properties!)).toEqual(["text", "since"]);
    expect((await call("tag", "{}")).parameters.properties!.labels!.additionalProperties).toEqual({
      type: "string",
    });
  });
});

describe("what goes to the model", () => {
  test("has only the declared properties", async () => {
    expect(JSON.parse((await call("users", "")).heard)).toEqual([{ name: "Ann" }, null]);
    const { view, requests } = watched(new Desk(), ["hi"]);
    const row: User = { name: "Ann", passwordHash: "secret" };
    await view.greet(row, 1);
    expect(JSON.stringify(requests)).toContain("Ann");
    expect(JSON.stringify(requests)).not.toContain("secret");
  });

  test("has the default of a parameter that was left out", async () => {
    const { view, requests } = watched(new Desk(), ["heavy", "light"]);
    await view.weigh(1);
    await view.weigh(1, "g");
    expect(requests[0]!.messages.at(-1)!.content).toContain('"unit":"kg"');
    expect(requests[1]!.messages.at(-1)!.content).toContain('"unit":"g"');
  });

  test("has the defaults of a destructured parameter", async () => {
    const { view, requests } = watched(new Desk(), ["a", "b"]);
    await view.convert();
    await view.convert({ amount: 1 });
    for (const { messages } of requests) expect(messages.at(-1)!.content).toContain('"unit":"kg"');
  });

  test.each([
    ["prices", ["1.50", "https://example.com/", null]],
    ["members", [{ name: "Ann", email: "ann@example.com" }, { name: "Ann" }]],
    ["either", { name: "Ann", email: "ann@example.com" }],
    [
      "dictionary",
      { member: { name: "Ann", email: "ann@example.com" }, error: { name: "Error", message: "refused" } },
    ],
    ["login", { name: "Ann" }],
    ["row", { id: 1 }],
    ["caught", [{ name: "Error", message: "refused" }, [[{ a: 1 }, 1]]]],
  ])("from %s is its data, and no more", async (name, expected) => {
    expect(JSON.parse((await call(name, "")).heard)).toEqual(expected);
  });

  test("loses nothing of an unknown value", async () => {
    const heard = JSON.parse((await call("loose", "")).heard);
    expect(heard).toEqual({ at: "1970-01-01T00:00:00.000Z", big: "1", set: [1], map: { a: 1 } });
  });

  test("is never quoted by an error", async () => {
    const call = watched(new Desk(), []).view.count({ "ann@example.com": "card 4111" } as never);
    await expect(call).rejects.toThrow(/:\n- visits\[\*\]: expected a number, got a string$/);
  });

  test("is checked before any request", async () => {
    const { view, requests } = watched(new Desk(), []);
    await expect(view.greet({ name: "Ann" }, 0)).rejects.toThrow("times: expected at least 1, got a number");
    await expect(view.greet({ name: "Ann" }, NaN)).rejects.toThrow("times: expected a number, got NaN");
    const link: Link = { next: [] };
    link.next.push(link, link);
    await expect(view.follow(link)).rejects.toThrow(/link.next\[0\].*cycle/);
    expect(requests).toEqual([]);
  });
});

test("the model is asked for a property whose default `returns` rules out", async () => {
  const { view, requests } = watched(new Desk(), ['{"size":1}', '{"size":1,"theme":"dark"}'], { tools: [] });
  expect(await view.settings()).toEqual({ size: 1, theme: "dark" });
  expect(requests[1]!.messages.at(-1)!.content).toContain('theme: missing; expected "dark"');
});

describe("Media", () => {
  const png = Buffer.from("89504e470d0a1a0a", "hex");

  test("travels beside the arguments, which mention it", async () => {
    const { view, requests } = watched(new Desk(), ["same"]);
    await view.compare({
      before: Media.fromBytes(png),
      after: Media.fromUrl("https://example.com/A.PDF?v=1"),
    });
    expect(requests[0]!.messages.at(-1)).toMatchObject({
      content: expect.stringMatching(/before.*attachment 1.*after.*attachment 2/s),
      media: [
        { mediaType: "image/png", data: png.toString("base64") },
        { mediaType: "application/pdf", url: "https://example.com/A.PDF?v=1" },
      ],
    });
  });

  test("takes a file's type from its bytes, and says when it has none", () => {
    const folder = mkdtempSync(join(tmpdir(), "media-"));
    try {
      writeFileSync(join(folder, "misnamed.jpg"), png);
      writeFileSync(join(folder, "notes.txt"), "hello");
      expect(Media.fromFile(join(folder, "misnamed.jpg")).mediaType).toBe("image/png");
      expect(() => Media.fromFile(join(folder, "notes.txt"))).toThrow(/notes.txt is not recognisable/);
      expect(() => Media.fromFile(join(folder, "absent.png"))).toThrow(/cannot read.*absent.png/);
      expect(() => Media.fromUrl("photo.png")).toThrow(/Media.fromFile/);
    } finally {
      rmSync(folder, { recursive: true });
    }
  });
});

describe("defineTool", () => {
  type Parameters = Record<string, unknown> | z.ZodType;

  async function use(parameters: Parameters, args: object) {
    const got: unknown[] = [];
    const run = (value: unknown) => void got.push(value);
    const tools = [defineTool({ name: "t", description: "A tool.", parameters, run })];
    return { ...(await call("t", JSON.stringify(args), { tools })), got };
  }
  const holding = (v: unknown, more?: object) => ({
    type: "object",
    properties: { v },
    required: ["v"],
    ...more,
  });
  const tree = {
    type: "object",
    properties: {
      n: { type: "integer" },
      kids: { type: "array", items: { $ref: "#/definitions/a%20tree" } },
    },
  };

  test.each<[string, Parameters, good: unknown, read: unknown, bad: unknown]>([
    ["a list of types", holding({ type: ["integer", "null"], minimum: 1 }), "2", 2, 0],
    ["nullable", holding({ type: "string", nullable: true, not: { const: "x" } }), null, null, "x"],
    ["draft 4 bounds", holding({ type: "number", minimum: 0, exclusiveMinimum: true }), 1, 1, 0],
    [
      "a draft 7 tuple",
      holding({ type: "array", items: [{ type: "number" }], additionalItems: false }),
      ["1"],
      [1],
      [1, 2],
    ],
    [
      "references",
      holding({ $ref: "#/definitions/a%20tree" }, { definitions: { "a tree": tree } }),
      { kids: [{ n: "1" }] },
      { kids: [{ n: 1 }] },
      { kids: [{ n: 1.5 }] },
    ],
    ["an anchor", holding({ $ref: "#n" }, { $defs: { n: { $anchor: "n", type: "number" } } }), 1, 1, "a"],
    [
      "oneOf",
      holding({
        oneOf: [
          { type: "number", maximum: 5 },
          { type: "number", minimum: 3 },
        ],
      }),
      9,
      9,
      4,
    ],
    ["allOf", holding({ allOf: [{ type: "string", pattern: "a" }, { pattern: "b" }] }), "ab", "ab", "b"],
    ["contains", holding({ type: "array", contains: { const: 1 } }), [2, 1], [2, 1], [2]],
    [
      "if and then",
      holding({ type: "object", if: { required: ["a"] }, then: { required: ["b"] } }),
      { c: 1 },
      { c: 1 },
      { a: 1 },
    ],
    [
      "a reference inside a nested $id",
      holding(
        { $id: "urn:example:v", $ref: "#/$defs/n", $defs: { n: { type: "integer" } } },
        { $defs: { n: { type: "string" } } },
      ),
      "1",
      1,
      "a",
    ],
    [
      "$dynamicRef",
      holding({ $dynamicRef: "#n" }, { $defs: { n: { $dynamicAnchor: "n", type: "number" } } }),
      1,
      1,
      "a",
    ],
    [
      "a constraint beside a reference",
      holding({ $ref: "#/$defs/n", multipleOf: 0.1 }, { $defs: { n: { type: "number", multipleOf: 0.25 } } }),
      1.5,
      1.5,
      0.3,
    ],
    [
      "two patterns with backreferences",
      holding({ type: "string", allOf: [{ pattern: "(a)\\1" }, { pattern: "(b)\\1" }] }),
      "aabb",
      "aabb",
      "aaba",
    ],
    ["keywords with no type", holding({ minLength: 2 }), 1, 1, "a"],
    ["an enum of objects", holding({ enum: [{ a: 1 }] }), { a: 1 }, { a: 1 }, { a: 2 }],
    [
      "a format",
      holding({ type: "string", format: "url" }),
      "http://localhost:80",
      "http://localhost:80",
      "a b",
    ],
    [
      "Zod's own checks",
      z.object({
        v: z
          .number()
          .refine((n) => n !== 13)
          .transform((n) => -n),
      }),
      "1",
      -1,
      13,
    ],
  ])("enforces %s", async (_, parameters, good, read, bad) => {
    expect((await use(parameters, { v: good })).got).toEqual([{ v: read }]);
    const { got, heard } = await use(parameters, { v: bad });
    expect(got).toEqual([]);
    expect(heard).toMatch(/- v\b/);
  });

  test("lets an open schema have other keys, but not a near miss of its own", async () => {
    const open = { properties: { dryRun: { type: "boolean" } } };
    expect((await use(open, { other: 1 })).got).toEqual([{ other: 1 }]);
    expect((await use(open, { dryRun: null })).got).toEqual([{}]);
    expect((await use(open, { dry: true })).got).toEqual([]);
    expect((await use(z.object({ dryRun: z.boolean().optional() }), { pretend: true })).got).toEqual([]);
  });

  test("sends the schema as it was written, and leaves it unchanged", async () => {
    const written = holding(Object.freeze({ title: "V", not: Object.freeze({ const: 1 }) }));
    const { parameters, got } = await use(
      Object.freeze({ $schema: "http://json-schema.org/draft-07/schema#", ...written }),
      { v: 2 },
    );
    expect(parameters).toEqual(written);
    expect(got).toEqual([{ v: 2 }]);
  });

  test.each<[unknown, RegExp]>([
    [holding({ type: "float" }), /properties.v: "float" is not a type/],
    [holding("string"), /properties.v: expected a schema, got "string"/],
    [holding({ type: "string", pattern: "(" }), /regular expression/],
    [holding({ type: "string", required: true }), /required must be an array/],
    [holding({ $ref: "#/$defs/absent" }), /leads nowhere/],
    [holding({ $ref: "other.json" }), /outside the schema/],
    [holding({ type: "number", divisibleBy: 2 }), /divisibleBy .* would not be enforced/],
    [holding({ $ref: "#absent" }, { $id: "urn:example:a" }), /leads nowhere/],
    [{ type: "string" }, /must have the type "object"/],
    [z.object({ at: z.date() }), /cannot be written as JSON Schema/],
  ])("refuses the bad schema %#", async (parameters, message) => {
    await expect(use(parameters as Parameters, {})).rejects.toMatchObject({
      code: "setup",
      message: expect.stringMatching(message),
    });
  });
});
