// These assert what llmethod guarantees on any model. Only the README's sample must also get the right answer.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  anthropic,
  FewShot,
  llm,
  local,
  type Model,
  openai,
  type Options,
  promptedTools,
  type Run,
  type RunEvent,
  tool,
  withOptions,
} from "llmethod";
import { runExample, runProgram } from "../local/run-example";
import { findModel, type Server, startServer } from "./setup";

interface Person {
  name: string;
  age: number;
  pet: "cat" | "dog" | null;
}

class Reader {
  /** Extract the person. */
  @llm()
  person(text: string): Run<Person> {}

  /** Tell a long story. */
  @llm()
  story(subject: string): Run<string> {}
}

class Cloakroom {
  readonly asked: string[] = [];

  /** The number of a guest's locker. */
  @tool()
  locker(guest: string): number {
    this.asked.push(guest);
    return guest.length * 37;
  }

  /** Look up the guest's locker. */
  @llm()
  find(guest: string): Run<{ locker: number }> {}
}

const TEXT = "Ada is 36 and has a cat.";

async function eventsOf(run: Run<unknown>): Promise<RunEvent[]> {
  const events: RunEvent[] = [];
  for await (const event of run.events()) events.push(event);
  return events;
}

function expectPerson(value: Person): void {
  expect([Object.keys(value).sort(), typeof value.name, typeof value.age]).toEqual([
    ["age", "name", "pet"],
    "string",
    "number",
  ]);
  expect(["cat", "dog", null]).toContain(value.pet);
}

/** llama-server enforces a result's schema only on Chat Completions. Elsewhere a tiny model needs to be shown. */
function taught(options: Options): Reader {
  const reader = new Reader();
  const shots = new FewShot(reader);
  shots.example("person", ["Bo, 7, loves his dog."], { name: "Bo", age: 7, pet: "dog" });
  shots.example("person", ["Ines turned 52."], { name: "Ines", age: 52, pet: null });
  return withOptions(reader, { context: shots.messages, ...options });
}

/** What must hold whichever way the model is reached. */
function keepsTheContract(model: () => Model): void {
  test("a typed call, with its usage", async () => {
    const run = taught({ model: model() }).person(TEXT);
    expectPerson(await run);
    expect(Math.min(run.usage.inputTokens, run.usage.outputTokens)).toBeGreaterThan(5);
  });

  test("a typed call, streamed, that reuses the prompt", async () => {
    const run = taught({ model: model() }).person(TEXT);
    const partials = [];
    for await (const partial of run.partials()) partials.push(partial);
    expectPerson(await run);
    expect(partials.length).toBeGreaterThan(1);
    expect(partials.at(-1)).toEqual(await run);
    expect(run.usage.cachedTokens).toBeGreaterThan(0);
    expect(run.usage.incomplete).toBeUndefined();
  });

  test.each(["whole", "streamed"])("a tool loop, %s", async (how) => {
    const cloakroom = new Cloakroom();
    // With these, even a tiny model makes the call.
    const shots = new FewShot(cloakroom);
    for (const [guest, locker] of [
      ["Bo", 74],
      ["Ines", 148],
    ] as const) {
      shots.llmCall("find", guest);
      shots.toolResult("locker", [guest], locker);
      shots.llmReturn("find", { locker });
    }
    const run = withOptions(cloakroom, { model: model(), context: shots.messages }).find("Marta");
    if (how === "streamed") expect((await eventsOf(run)).map(({ type }) => type)).toContain("toolEnd");
    expect(typeof (await run).locker).toBe("number");
    expect(typeof cloakroom.asked[0]).toBe("string");
    const result = { role: "tool", name: "locker", content: String(cloakroom.asked[0].length * 37) };
    expect(run.messages).toContainEqual(expect.objectContaining(result));
  });

  test("a reply that is cut off is an error", async () => {
    const run = taught({ model: model(), maxTokens: 3 }).person(TEXT);
    await expect(run).rejects.toMatchObject({ code: "truncated" });
  });

  test("an overlong request is an error that names the context", async () => {
    const run = taught({ model: model() }).person("1 2 3 ".repeat(4000));
    await expect(run).rejects.toMatchObject({
      code: "context",
      message: expect.stringMatching(/context/i) as string,
    });
  });
}

const file = findModel();

describe("a real model", () => {
  describe("in process", () => {
    keepsTheContract(() => local(file));
    const env = { LLMETHOD_MODEL: `local:${file}` };

    test("the README's first sample, as printed, gives the right answer within four requests", async () => {
      const root = join(__dirname, "../..");
      const [, sample] = /```ts\n([^]*?)```/.exec(readFileSync(join(root, "README.md"), "utf8"))!;
      // Inside the package, so that the sample can import it by name.
      const folder = mkdtempSync(join(root, "examples", "readme-"));
      writeFileSync(join(folder, "sample.ts"), sample);
      const { stdout, stderr } = await runProgram(join(folder, "sample.ts"), {
        ...env,
        LLMETHOD_DEBUG: "1",
      }).finally(() => rmSync(folder, { recursive: true }));
      expect(stdout).toBe("{ carrier: 'DHL', day: 'Thursday' }\n");
      // Each request but the last makes at least one call.
      expect([1, 2, 3]).toContain(stderr.match(/→ findOrder/g)?.length);
    });

    test.each([
      { name: "lucky-sum", prints: /^luckySum\(8, 5\) = -?[\d.]+ \(a number\)$/m },
      { name: "few-shot", prints: /units: -?\d+, days: -?\d+/ },
      { name: "extract", prints: /speed: '(standard|express)',\s+deadline: \d{4}-[^]*Due on a \w+day/ },
    ])("the example $name prints a typed answer and exits", async ({ name, prints }) => {
      expect((await runExample(name, env)).stdout).toMatch(prints);
    });

    test("concurrent calls do not mix, and an abort stops only its own", async () => {
      const reader = withOptions(new Reader(), { model: local(file) });
      const names = ["Ada", "Bo", "Ines", "Marta", "Zoë"];
      const story = reader.story("the sea");
      const people = names.map((name) => reader.person(`${name} is 36.`));
      for await (const text of story.partials()) if (text) break;
      await expect(story).rejects.toMatchObject({ code: "aborted" });
      for (const [index, person] of (await Promise.all(people)).entries()) {
        expectPerson(person);
        expect(names.filter((name) => name !== names[index])).not.toContain(person.name);
      }
    });
  });

  describe("on llama-server", () => {
    let server: Server;
    beforeAll(async () => void (server = await startServer(file)));
    afterAll(() => server?.stop());

    describe.each<[string, (url: string) => Model]>([
      ["/v1/chat/completions", (url) => openai("test", { baseURL: `${url}/v1` })],
      ["/v1/responses", (url) => openai("test", { baseURL: `${url}/v1`, api: "responses" })],
      ["/v1/messages", (url) => anthropic("test", { baseURL: url })],
      ["promptedTools", (url) => promptedTools(openai("test", { baseURL: `${url}/v1` }))],
    ])("%s", (_, connect) => keepsTheContract(() => connect(server.url)));
  });
});
