import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { defineTool, human, llm, task, tool, withOptions, type ModelRequest } from "llmethod";
import { replay, scripted } from "llmethod/testing";
import { call } from "../support/runs";

const folder = mkdtempSync(join(tmpdir(), "llmethod-recording-"));
afterAll(() => rmSync(folder, { recursive: true }));

let files = 0;
const newFile = () => join(folder, `${files++}.json`);
const request = (parts: object): ModelRequest => ({
  system: "",
  tools: [],
  messages: [{ role: "user", content: "?" }],
  ...parts,
});

/** Records one request, and says whether another gets its reply. */
async function matches(recorded: object, played: object) {
  const file = newFile();
  await replay(file, { record: true, model: scripted(["Yes."]) }).reply(request(recorded));
  const reply = replay(file, { record: false }).reply(request(played));
  return reply.then(
    () => true,
    (error) => (expect(error.message).toContain("does not have this request"), false),
  );
}

describe("a schema", () => {
  const object = (properties: object, more = {}) => ({ result: { type: "object", properties, ...more } });
  const point = { type: "object", description: "A point.", properties: { x: { type: "number" } } };
  const next = (to: object) => ({ type: "object", properties: { next: to } });

  test.each([
    {
      change: "a definition is inlined",
      from: object({ at: { $ref: "#/$defs/P" } }, { $defs: { P: point } }),
      to: object({ at: point }),
    },
    {
      change: "a recursive type is unrolled",
      from: { result: next({ $ref: "#" }) },
      to: { result: { ...next({ $ref: "#/$defs/N" }), $defs: { N: next({ $ref: "#/$defs/N" }) } } },
    },
    {
      change: "a union becomes an enum",
      from: object({ a: { anyOf: [{ const: "x" }, { type: "null" }, { type: "string", enum: ["y"] }] } }),
      to: object({ a: { enum: ["y", "x", null] } }),
    },
    {
      change: "a union becomes a list of types",
      from: object({ a: { anyOf: [{ type: "string" }, { type: "null" }] } }, { required: [] }),
      to: object({ a: { type: ["null", "string"] } }),
    },
  ])("still matches when $change", async ({ from, to }) => expect(await matches(from, to)).toBe(true));

  test.each([
    { change: "a type", to: object({ at: { ...point, properties: { x: { type: "string" } } } }) },
    { change: "a doc comment", to: object({ at: { ...point, description: "A place." } }) },
    { change: "a property's name", to: object({ to: point }) },
    { change: "what is required", to: object({ at: point }, { required: ["at"] }) },
  ])("no longer matches when $change changes", async ({ to }) =>
    expect(await matches(object({ at: point }), to)).toBe(false),
  );
});

describe("a tool's error", () => {
  const failed = (content: string) => ({
    messages: [{ role: "tool", callId: "1", name: "pay", content, isError: true }],
  });

  test("matches in any words if it was ours", async () =>
    expect(await matches(failed('There is no tool "pay".'), failed("Unknown tool."))).toBe(true));

  test("must be the same if it was the user's", async () =>
    expect(await matches(failed("No funds."), failed("Card expired."))).toBe(false));
});

describe("a long run", () => {
  const tools = [defineTool({ name: "page", parameters: { type: "object" }, run: ({ n }) => `é${n}` })];
  const read = (file: string, rounds?: number) => {
    const model = scripted((_, n) =>
      n < rounds! ? call("page", { n }) : { result: { result: n, message: "" } },
    );
    return task("Read.", { tools, maxSteps: 999, model: replay(file, { record: !!rounds, model }) });
  };

  test("makes a file that grows in step with its rounds, and plays", async () => {
    const [short, long] = [newFile(), newFile()];
    await Promise.all([read(short, 10), read(long, 100)]);
    expect(statSync(long).size).toBeLessThan(10 * statSync(short).size);
    expect((await read(long)).result).toBe(100);
  });

  test("that is killed at any byte leaves its finished exchanges playable", async () => {
    const file = newFile();
    const recording = replay(file, { record: true, model: scripted(["One.", "Twö."]) });
    await recording.reply(request({}));
    const start = statSync(file).size - "\n  ]\n}\n".length;
    await recording.reply(request({ system: "é" }));
    const bytes = readFileSync(file);
    for (let length = start; length <= bytes.length; length++) {
      writeFileSync(file, bytes.subarray(0, length));
      expect((await replay(file, { record: false }).reply(request({}))).message.content).toBe("One.");
    }
  });
});

class Bank {
  @tool() @human({ sensitive: true }) async agrees(): Promise<boolean> {}
  @tool() @human({ sensitive: true }) async pin(): Promise<number> {}
  @tool() @human({ sensitive: true }) async phrase(): Promise<string> {}
  @tool() @human({ sensitive: true }) async card(): Promise<{ holder: string; code: number }> {}
  @tool() check(code: boolean): void {}
  @llm() async go(): Promise<string> {}
}

test.each([
  { name: "agrees", answer: false, other: true, trace: /false"/ },
  { name: "pin", answer: 7, other: 8, trace: /\b7\b/ },
  { name: "phrase", answer: "zq ".repeat(99), other: "qz", trace: /zq/ },
  { name: "card", answer: { holder: "Zq", code: 987 }, other: { holder: "Qz", code: 5 }, trace: /Zq|987/ },
])(
  "the sensitive answer to $name is not recorded, and another plays",
  async ({ name, answer, other, trace }) => {
    const file = newFile();
    // The model passes a text on to a tool that refuses it, and the refusal may quote it.
    const model = scripted([call(name), call("check", { code: name === "phrase" ? answer : 0 }), "Done."]);
    const go = (record: boolean, given: unknown) =>
      withOptions(new Bank(), { model: replay(file, { record, model }), prompt: () => given }).go();
    await go(true, answer);
    expect(readFileSync(file, "utf8")).not.toMatch(trace);
    expect([await go(false, answer), await go(false, other)]).toEqual(["Done.", "Done."]);
  },
);

describe("a secret", () => {
  const told = (secret: string) =>
    request({
      secrets: [secret],
      messages: [{ role: "tool", callId: "1", name: "pin", content: JSON.stringify({ pin: secret }) }],
    });

  test.each([
    { kind: "word", secret: "hunter2", trace: /hunter2/ },
    { kind: "single character", secret: "Z", trace: /Z/ },
    { kind: "text that JSON escapes", secret: 'zq"\n\\qz', trace: /zq|qz/ },
    { kind: "very long text", secret: "zq".repeat(50_000), trace: /zq/ },
  ])("that is a $kind is not stored, and playing uses the new one", async ({ secret, trace }) => {
    const file = newFile();
    const model = scripted([
      { text: `Using ${secret}.`, thought: secret, ...call("login", { pin: secret }) },
    ]);
    await replay(file, { record: true, model }).reply(told(secret));
    expect(readFileSync(file, "utf8")).not.toMatch(trace);
    const { message } = await replay(file, { record: false }).reply(told(`${secret}!`));
    expect(message.content).toBe(`Using ${secret}!.`);
    expect(JSON.parse(message.calls![0].arguments)).toEqual({ pin: `${secret}!` });
  });
});

test("a result that was cut before there was a recall tool still matches, unless its length has changed", async () => {
  const cut = (note: string, ...tools: object[]) => ({
    tools: [{ name: "big", parameters: { type: "object" } }, ...tools],
    messages: [{ role: "tool", callId: "1", name: "big", content: `abc\n[Cut off: ${note}]` }],
  });
  const recall = {
    name: "recall",
    description: "Reads or searches earlier results and messages.",
    parameters: {},
  };
  const recorded = cut("this is the first 3 of 900 characters.");
  expect(await matches(recorded, cut('900 characters in all. Use recall with handle "r2".', recall))).toBe(
    true,
  );
  expect(await matches(recorded, cut('901 characters in all. Use recall with handle "r2".', recall))).toBe(
    false,
  );
});
