// npm run features: the CPU time of each feature at a usual size and at ten times that, with no network.
import { Chat, defineTool, FewShot, llm, PausedError, resume, tool, Toolbox, withOptions } from "llmethod";
import { anthropic, openai, type Model, type Quote, type Ref, type Run } from "llmethod";
import { readRun } from "llmethod/client";
import { connect, serve } from "llmethod/mcp";
import { evaluate, format, parse } from "llmethod/script";
import { scripted } from "llmethod/testing";
import { deepStrictEqual } from "node:assert";

interface Row {
  id: number;
  title: string;
  due: Date;
}

class Desk {
  @tool()
  find(id: number): string {
    return `Row ${id}. `.padEnd(500, "x");
  }
  @tool({ confirm: true })
  close(): void {}
  @llm({ maxSteps: Infinity })
  async answer(question: string): Promise<string> {}
  @llm()
  rows(): Run<Row[]> {}
  @llm()
  each(): AsyncIterable<Row> {}
}

class Picker {
  @llm()
  async choose<T extends Row>(rows: T[]): Promise<T[]> {}
  @llm()
  async cite(rows: Row[]): Promise<{ row: Ref<Row>; evidence: Quote }[]> {}
}

type Action = () => Promise<unknown>;

const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));
const desk = (model: Model, options = {}) => withOptions(new Desk(), { model, ...options });
const rowsText = (count: number) =>
  JSON.stringify({
    result: times(count, (id) => ({ id, title: `Row number ${id}`, due: new Date(id * 1e7) })),
  });
const rowsModel = (count: number, pieces = rowsText(count).match(/.{1,64}/g)!) =>
  scripted(() => ({ text: pieces }));
const find = (id: number) => ({ calls: [{ name: "find", args: { id } }] });
const usage = { input_tokens: 1, output_tokens: 1, prompt_tokens: 1, completion_tokens: 1 };
const chatCall = (id: string) => ({
  id,
  type: "function" as const,
  function: { name: "find", arguments: '{"id":1}' },
});

/** A response of each API: a call with this id, or else the answer. */
const responses = {
  chat: (id?: string) => ({
    choices: [
      {
        message: { role: "assistant", content: id ? null : "ok", tool_calls: id && [chatCall(id)] },
        finish_reason: "stop",
      },
    ],
  }),
  responses: (id?: string) => ({
    status: "completed",
    output: [
      id
        ? { type: "function_call", call_id: id, ...chatCall(id).function }
        : { type: "message", role: "assistant", content: [{ type: "output_text", text: "ok" }] },
    ],
  }),
  anthropic: (id?: string) => ({
    stop_reason: id ? "tool_use" : "end_turn",
    content: [id ? { type: "tool_use", id, name: "find", input: { id: 1 } } : { type: "text", text: "ok" }],
  }),
};

const overApi = (api: keyof typeof responses) => (rounds: number) => {
  let sent = 0;
  const fetch = async () =>
    Response.json({ ...responses[api](++sent % (rounds + 1) ? `c${sent}` : undefined), usage });
  const settings = { baseURL: "http://127.0.0.1/v1", fetch };
  const view = desk(api === "anthropic" ? anthropic("m", settings) : openai("m", { ...settings, api }));
  return async () => deepStrictEqual(await view.answer("?"), "ok");
};

function examples(count: number): FewShot<Desk> {
  const shots = new FewShot(new Desk());
  for (let at = 0; at < count; at++)
    shots.example("answer", [`where is order ${at} of shop ${at % 97}`], `In depot ${at}.`);
  return shots;
}

const naming = (method: keyof Picker, answer: (id: number) => unknown) => (count: number) => {
  const rows = times(count, (id) => ({ id, title: `Row number ${id}`, due: new Date(id * 1e7) }));
  const reply = JSON.stringify({ result: times(count / 2, (at) => answer(at * 2)) });
  const view = withOptions(new Picker(), { model: scripted(() => reply) });
  return async () => deepStrictEqual((await view[method](rows)).length, count / 2);
};

const features: [name: string, size: number, prepare: (size: number) => Action | Promise<Action>][] = [
  ["Chat Completions, rounds", 5, overApi("chat")],
  ["Responses, rounds", 5, overApi("responses")],
  ["Anthropic Messages, rounds", 5, overApi("anthropic")],
  [
    "A result, rows",
    1000,
    (count) =>
      (
        (view) => async () =>
          deepStrictEqual((await view.rows()).length, count)
      )(desk(rowsModel(count))),
  ],
  ["A type parameter, records (half are named)", 1000, naming("choose", (id) => `@${id + 1}`)],
  [
    "`Ref` and `Quote`, records (half are named)",
    1000,
    naming("cite", (id) => ({ row: `@${id + 1}`, evidence: `number ${id}` })),
  ],
  [
    "`AsyncIterable<T>`, items",
    1000,
    (count) => {
      const view = desk(rowsModel(count));
      return async () => {
        let seen = 0;
        for await (const row of view.each()) deepStrictEqual(row.id, seen++);
      };
    },
  ],
  [
    "`toResponse` and `readRun`, rows",
    1000,
    (count) => {
      const view = desk(rowsModel(count));
      return async () => {
        let last: unknown[] = [];
        for await (last of readRun<Row[]>(view.rows().toResponse()).partials());
        deepStrictEqual(last.length, count);
      };
    },
  ],
  [
    "A listener, rounds",
    5,
    (rounds) => () => desk(scripted([...times(rounds, find), "ok"]), { onEvent() {} }).answer("?"),
  ],
  [
    "Pause and `resume`, earlier rounds",
    5,
    (rounds) => async () => {
      const view = desk(scripted([...times(rounds, find), { calls: [{ name: "close" }] }, "ok"]));
      const { state, pending } = (await view.answer("?").catch((error) => error)) as PausedError;
      deepStrictEqual(await resume(view, JSON.parse(JSON.stringify(state)), { [pending[0].id]: true }), "ok");
    },
  ],
  [
    "`Toolbox.call`, calls",
    10,
    (count) => {
      const toolbox = new Toolbox(new Desk());
      const message = {
        role: "assistant" as const,
        content: null,
        tool_calls: times(count, (at) => chatCall(`c${at}`)),
      };
      return async () =>
        deepStrictEqual(
          (await toolbox.call({ choices: [{ message, finish_reason: "tool_calls" }] })).length,
          count + 1,
        );
    },
  ],
  [
    "`defineTool`, tools",
    10,
    (count) => async () =>
      times(count, (at) =>
        defineTool({
          name: `t${at}`,
          parameters: { type: "object", properties: { a: { type: "string" } } },
          run() {},
        }),
      ),
  ],
  [
    "`FewShot.from`, examples",
    1000,
    (count) =>
      (
        (text) => async () =>
          FewShot.from(new Desk(), text)
      )(JSON.stringify(examples(count))),
  ],
  [
    "A call with `nearest(8)`, examples",
    1000,
    (count) => {
      const context = examples(count).nearest(8);
      return () => desk(scripted(["ok"]), { context }).answer("where is my order from shop 5");
    },
  ],
  [
    "A whole `Chat`, turns",
    20,
    (turns) => async () => {
      const view = desk(
        scripted(() => "ok"),
        { chat: new Chat() },
      );
      for (let turn = 0; turn < turns; turn++) await view.answer(`Question ${turn}`);
    },
  ],
  [
    "Script `parse` and `format`, tools",
    100,
    (count) => {
      const text = times(
        count,
        (at) => `Name: t${at}\nDescription: Tool ${at}\nParam: a: An input\n\nDo job ${at}.\n`,
      ).join("---\n");
      return async () => format(parse(text));
    },
  ],
  [
    "A script's run, rounds",
    5,
    (rounds) => async () => {
      const model = scripted([...times(rounds, () => ({ calls: [{ name: "note" }] })), "ok"]);
      deepStrictEqual(
        await evaluate("Tools: note\n\nGo.\n---\nName: note\n\n#!sys.echo\nnoted\n", {
          model,
          maxSteps: 100,
        }),
        "ok",
      );
    },
  ],
  [
    "MCP over HTTP, both ends, calls",
    5,
    async (rounds) => {
      const tools = [await connect((await serve(new Desk(), { port: 0 })).url!)];
      return () => desk(scripted([...times(rounds, find), "ok"]), { tools }).answer("?");
    },
  ],
];

/** The median over batches, after as many to warm up. */
async function cpuMs(action: Action): Promise<number> {
  const samples = [];
  for (let batch = 0; batch < 10; batch++) {
    const [cpu, began] = [process.cpuUsage(), performance.now()];
    let count = 0;
    for (; performance.now() - began < 100; count++) await action();
    const { user, system } = process.cpuUsage(cpu);
    samples.push((user + system) / 1000 / count);
  }
  return samples.slice(5).sort((a, b) => a - b)[2];
}

async function main(): Promise<void> {
  console.log(
    "| Feature, and its size | Usual size | CPU ms | At ten times the size | Growth |\n| --- | --- | --- | --- | --- |",
  );
  for (const [name, size, prepare] of features) {
    const [usual, large] = [await cpuMs(await prepare(size)), await cpuMs(await prepare(size * 10))];
    const figures = [usual, large].map((ms) => Number(ms.toPrecision(2)));
    console.log(`| ${name} | ${size} | ${figures.join(" | ")} | ${(large / usual).toFixed(1)}x |`);
  }
  process.exit();
}

void main();
