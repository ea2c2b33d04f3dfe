import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { startServer, type Received, type Server, type Step, type Wire } from "../support/servers";

const root = join(__dirname, "../..");

function sample(schema: Wire, defs: Wire = schema.$defs): unknown {
  if (schema.$ref) return sample(defs[schema.$ref.split("/").at(-1)], defs);
  if (schema.enum || schema.anyOf) return schema.enum?.[0] ?? sample(schema.anyOf[0], defs);
  const properties = Object.entries(schema.properties ?? {}).map(([key, part]) => [key, sample(part, defs)]);
  const text = { "date-time": "2027-01-02T00:00:00Z", date: "2027-01-02", email: "a@example.com" };
  return {
    object: () => Object.fromEntries(properties),
    array: () => [sample(schema.items, defs)],
    string: () => text[schema.format as "date"] ?? "sample",
    boolean: () => true,
    integer: () => 7,
    number: () => 7,
  }[[schema.type].flat()[0] as "object"]();
}

/** Calls the first tool once, and then answers with whatever fits. */
function obliging({ body, tools, format }: Received) {
  if (tools.length > 0 && body.messages.at(-1).role === "user" && body.messages.at(-2).content !== "sample") {
    return { calls: [{ name: tools[0].name, args: sample(tools[0].schema) as object }] };
  }
  return format ? JSON.stringify(sample(format.schema)) : "sample";
}

const calling = (name: string, args: object) => ({ calls: [{ name, args }] });
const code = "17 * tools.price({ fruit: 'apple' }) + 23 * tools.price({ fruit: 'pear' })";

const cases: Record<string, { prints: RegExp; args?: string[]; steps?: Step[] }> = {
  chat: { args: ["Hello", "Again"], steps: ["Hi.", "Hi again."], prints: /Hi\.\nHi again\./ },
  checkpoint: {
    args: [join(tmpdir(), `checkpoint-${process.pid}.json`)],
    steps: [calling("page", { number: 2 }), "The gardener."],
    prints: /← page The gardener did it\.[^]*\nThe gardener\.\n$/,
  },
  choose: {
    steps: ['{"result":"@2"}', '{"result":"dishwasher safe"}'],
    prints:
      /^Travel mug, from shelf B4\nThe catalogue's own object: true\n"Dishwasher safe", at 27 to 42 of text\n$/,
  },
  "each-step": {
    args: ["cheap"],
    steps: [calling("stock", {}), calling("order", { count: 80 }), "Ordered 80."],
    prints: /openai:cheap[^]*← stock 120[^]*openai:test[^]*← order Ordered 80\./,
  },
  guardrail: {
    steps: [calling("lastPayment", {}), "This card paid Cafe Nord:\n4111-1111-1111-1111"],
    prints:
      /pay with \[card\]\?[^]*← lastPayment .* with card \[card\][^]*\nThis card paid Cafe Nord:\n\[card\]\n$/,
  },
  extract: {
    prints:
      /items: \[ \{ product: 'sample', quantity: 7 \} \],[^]*deadline: 2027-01-02T00:00:00\.000Z[^]*\nDue on a Saturday\n$/,
  },
  "few-shot": {
    steps: [calling("stock", { product: "chair" }), '{"units":17,"days":3}'],
    prints: /← stock 17[^]*\n\{ units: 17, days: 3 \}\n$/,
  },
  "lucky-sum": { prints: /← add 14[^]*luckySum\(8, 5\) = 7 \(a number\)/ },
  mcp: { prints: /← stock 120[^]*Nuts in stock: 7/ },
  memory: {
    steps: [calling("remember", { fact: "Cat: Pixel" }), "Noted.", calling("recall", {}), "Pixel."],
    prints: /← recall \["Cat: Pixel"\]/,
  },
  optimize: { prints: /final, zero-shot: \d+ of \d+[^]*No examples beat zero-shot/ },
  "own-loop": { steps: [calling("count", { item: "bolt" }), "75 more."], prints: /← count 120[^]*75 more/ },
  queue: { prints: /I love it\..*happy/ },
  scripts: {
    steps: [
      calling("echo", { input: "hello" }),
      "hello",
      calling("write", { filename: "artists.json", content: "{}" }),
      '{"artists":[]}',
    ],
    prints: /← echo hello[^]*Saved: \[ 'artists.json' \]/,
  },
  support: { prints: /← findOrder No such order\.[^]*\{ carrier: 'DHL', day: 'sample' \}/ },
  task: {
    steps: [calling("javascript", { code }), '{"result":21.45,"message":"Added up."}'],
    prints: /← javascript 21\.45[^]*result: 21\.45/,
  },
  telemetry: { prints: /execute_tool temperature[^]*Needs a coat: true/ },
};

let server: Server;
beforeAll(async () => (server = await startServer()));
afterAll(() => server.close());

test("every example has a case here, or in the browser suite", () => {
  const names = readdirSync(join(root, "examples")).flatMap((name) => /^(.*)\.ts$/.exec(name)?.[1] ?? []);
  expect(names.sort()).toEqual([...Object.keys(cases), "model"].sort());
});

test.each(Object.entries(cases))("%s", async (name, { args = [], steps = [obliging], prints }) => {
  server.play(...steps);
  const env = {
    PATH: process.env.PATH,
    OPENAI_BASE_URL: `${server.origin}/v1`,
    OPENAI_API_KEY: "key",
    LLMETHOD_MODEL: "openai:test",
  };
  const command = ["--import", "llmethod/register", `examples/${name}.ts`, ...args];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, command, {
    cwd: root,
    env,
    timeout: 120_000,
  });
  expect(stderr + stdout).toMatch(prints);
  expect(server.rejections).toEqual([]);
});
