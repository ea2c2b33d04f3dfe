import fc from "fast-check";
import { llm, Media, tool, withOptions, type Run } from "llmethod";
import { scripted } from "llmethod/testing";
import { partialReader } from "../../dist/lib/schema/reply/partial";
import { issuesOf, replying, watched } from "./ask";

interface Row {
  name: string;
  n: number;
}

class Ask {
  @llm() async text(): Promise<string> {}
  @llm() async total(): Promise<{ total: number }> {}
  @llm() async boat(): Promise<{ type: string }> {}
  @llm() async home(): Promise<{ town: string; street: string }> {}
  @llm() async pet(): Promise<{ name: string; kind?: "cat" | "dog" }> {}
  @llm() async flag(): Promise<boolean> {}
  @llm() async number(): Promise<number> {}
  @llm() async label(): Promise<"SPAM" | "NOT_SPAM" | "HAM"> {}
  @llm() async maybeLabel(): Promise<"SPAM" | "HAM" | null> {}
  @llm() async labels(): Promise<("red" | "blue")[]> {}
  @llm() async strings(): Promise<string[]> {}
  @llm() async rows(): Promise<Row[]> {}
  @llm() async homes(): Promise<{ town: string; street: string }[]> {}
  @llm() async numbers(): Promise<number[]> {}
  @llm() async ranks(): Promise<Map<string, number>> {}
  @llm() async trees(): Promise<string[] | Record<string, string>> {}
  @llm() async data(): Promise<Record<string, unknown>> {}
  @llm() story(): AsyncIterable<string> {}
  @llm() run(): Run<{ name: string; tags: string[] }> {}
}

class Harbour {
  @tool() master(port: string): string {
    return port;
  }
  @llm() async text(): Promise<string> {}
  @llm() async person(): Promise<{ name: string }> {}
  @llm() async nothing(): Promise<void> {}
  @llm() async plan(): Promise<{ name: string; arguments: { port: string } }> {}
  @llm() story(): AsyncIterable<string> {}
}

type Method = Exclude<keyof Ask, "story" | "run">;
const read = (method: Method, reply: string): Promise<unknown> => replying(new Ask(), reply)[method]();
const fenced = (json: string) => "```json\n" + json + "\n```";

async function joined(pieces: AsyncIterable<string>): Promise<string> {
  let text = "";
  for await (const piece of pieces) text += piece;
  return text;
}

describe("a tool call written as text", () => {
  const call = '{"name": "master", "arguments": {"port": "Brest"}}';
  const leaks = [
    `<tool_call>\n${call}\n</tool_call>`,
    `Let me look.\n<tool_call>\n${call}`,
    "<tool_call>\n<function=master>\n<parameter=port>\nBrest\n</parameter>\n</function>\n</tool_call>",
    '<function=master>{"port": "Brest"}</function>',
    `[TOOL_CALLS][${call}]`,
    '[TOOL_CALLS]master[ARGS]{"port": "Brest"}',
    '<|python_tag|>{"name": "master", "parameters": {"port": "Brest"}}',
    '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>master<｜tool▁sep｜>{"port": "Brest"}<｜tool▁call▁end｜>',
    '<|tool_calls_section_begin|><|tool_call_begin|>functions.master:0<|tool_call_argument_begin|>{"port": "Brest"}',
    '<|channel|>commentary to=functions.master <|constrain|>json<|message|>{"port": "Brest"}',
    '<function_calls>\n<invoke name="master">\n<parameter name="port">Brest</parameter>\n</invoke>',
    "<master>\n<port>Brest</port>\n</master>",
    '[master(port="Brest")]',
    '```tool_code\nprint(default_api.master(port="Brest"))\n```',
    'Thought: I should look.\nAction: master\nAction Input: {"port": "Brest"}',
    call,
    call.slice(0, -1),
    `<think>I need the tool.</think>\n${call}`,
    `I will look it up.\n${fenced(call)}`,
    `{"tool_calls": [{"type": "function", "function": ${call}}]}`,
    '{"master": {"port": "Brest"}}',
    '{"name": "made_up", "arguments": {}}',
    'master[ARGS]{"port": "Brest"}',
    'functions.master:0{"port": "Brest"}',
    "master\n<arg_key>port</arg_key>\n<arg_value>Brest</arg_value>",
    '>>>master\n{"port": "Brest"}',
    '✿FUNCTION✿: master\n✿ARGS✿: {"port": "Brest"}',
    "<use_tool>\n<name>master</name>\n<port>Brest</port>\n</use_tool>",
    "[tool_call: master for port 'Brest']",
    `I will look it up.\n${fenced(call)}\nIt is Paul.`,
    '[master(port="Brest")]\n\nOne moment, please.',
  ];

  test.each(leaks)("is asked for again, with the tools still on offer: %j", async (leak) => {
    for (const [method, reply, value] of [
      ["text", "Odile.", "Odile."],
      ["person", '{"name":"Odile"}', { name: "Odile" }],
      ["nothing", "Done.", undefined],
    ] as const) {
      const { view, requests } = watched(new Harbour(), [leak, reply]);
      expect(await view[method]()).toEqual(value);
      expect(requests[1]!.messages.at(-1)!.content).toContain("tool call written as text");
      expect(requests[1]!.tools).toHaveLength(1);
    }
  });

  test.each([
    "Qwen wraps a call in `<tool_call>` tags, as for master.",
    "The master (of the harbour) is Odile (since May)",
    `A call looks like ${call}, and then the tool runs.`,
    '{"name": "master", "rank": 3}',
    "> The master said so.\n>>> 1 + 1\n2",
    "master: Odile",
    `For example:\n${fenced(call)}\nThen the tool runs.`,
    `The model sends:\n${fenced('{"name": "weather", "arguments": {}}')}\nThen the tool runs.`,
    'Add this line:\n```js\nmaster("Brest")\n```\nThen run the file.',
  ])("is not seen in the answer %j", async (reply) => {
    expect(await replying(new Harbour(), reply).text()).toBe(reply);
    expect(await joined(replying(new Harbour(), { text: [...reply] }).story())).toBe(reply);
  });

  test("is asked for again when it follows a lead-in on the same line", async () => {
    const { view } = watched(new Harbour(), ['Let me look: master(port="Brest")', "Odile."]);
    expect(await view.text()).toBe("Odile.");
  });

  test("is the answer when the type asks for one", async () => {
    expect(await replying(new Harbour(), call).plan()).toEqual(JSON.parse(call));
  });

  test.each(leaks)("is held back by a reader that knows the tools: %j", (leak) => {
    const reader = partialReader({ form: "text", schema: { type: "string" } }, { tools: ["master"] });
    expect([...leak].map((char) => reader.push(char)).join("")).not.toMatch(/master|Brest|made_up/);
  });

  test("is not yielded by a text stream", async () => {
    const { view } = watched(new Harbour(), [{ text: [...leaks[0]!] }, "Odile."]);
    expect(await joined(view.story())).toBe("Odile.");
  });
});

describe("reasoning", () => {
  const blocks = [
    '<THINKING>{"total":1}</THINKING>',
    '<reasoning>{"total":1}</reasoning>\n',
    '[THINK]{"total":1}[/THINK]',
    '<|think|>{"total":1}<|/think|>',
    '◁think▷{"total":1}◁/think▷',
    '<|inner_prefix|>{"total":1}<|inner_suffix|>',
    '<thought_process>{"total":1}</thought_process>',
    "<seed:think>a</seed:think>\n<think>b</think>",
    '<|channel|>analysis<|message|>{"total":1}<|end|><|start|>assistant<|channel|>final<|message|>',
  ];

  test.each(blocks)("stays out of results and streams: %j", async (block) => {
    expect(await read("text", `${block}At six.`)).toBe("At six.");
    expect(await read("total", `${block}{"total":2}`)).toEqual({ total: 2 });
    expect(await joined(replying(new Ask(), { text: [...`${block}At six.`] }).story())).toBe("At six.");
  });

  test.each([
    "It turns at six.\n</think>\n\nAt six.",
    "Six, I think.</think>At six.<|im_end|>",
    "analysisThey ask about the tide.assistantfinalAt six.",
  ])("with no opening tag stays out of a text result: %j", async (reply) => {
    expect(await read("text", reply)).toBe("At six.");
  });

  test.each([
    "<think>Hm.</think>\n<answer>\nAt six.\n</answer>",
    "<think>Hm.</think><response>At six.</response>",
    "<analysis>The tide.</analysis>\n<answer>At six.</answer>",
    "At <|begin_of_box|>six<|end_of_box|>.",
    "At six.<|im_end|>\n<|im_start|>user\nThanks!<|im_end|>\n<|im_start|>assistant\nWelcome.",
    "At six.<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\nAnything else?",
  ])("and a template's markup stay out of a text: %j", async (reply) => {
    expect(await read("text", reply)).toBe("At six.");
    expect(await joined(replying(new Ask(), { text: [...reply] }).story())).toBe("At six.");
  });

  test.each([
    "<analysis>The tide.</analysis>\nAt six.",
    "<answer>At six.</answer>",
    "A turn ends in <|im_end|> or `{text}<|eot_id|><|start_header_id|>`, and <|begin_of_box|> opens a box.",
    "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant",
    "ChatML is:\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant",
    "It ends with a `</think>` tag.",
    "It writes <think>this</think> first.",
    "Like so:\n```\n<think>\nhm\n</think>\n```",
    "<case>\n<reasoning>Sound.</reasoning>\n</case>",
    "a < b [1] <",
  ])("is not seen in %j", async (reply) => {
    expect(await read("text", reply)).toBe(reply);
    expect(await joined(replying(new Ask(), { text: [...reply] }).story())).toBe(reply);
  });

  test("leaves no end token after a block of code", async () => {
    expect(await read("text", `${fenced("1")}<|im_end|>`)).toBe(fenced("1"));
  });

  test("stays off a response, as do comments, examples and undeclared keys", async () => {
    const reply =
      '[THINK]{"name":"secret"}[/THINK]{"notes":{"name":"secret"},"name":"Ann", /* secret */ "tags":["a"],"why":"secret"}';
    const body = await replying(new Ask(), { text: [...reply] })
      .run()
      .toResponse()
      .text();
    const lines = body
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(lines.filter((line) => typeof line === "string").join("")).toBe('{"name":"Ann","tags":["a"]}');
    expect(await replying(new Ask(), 'Example: {"name":"secret"}').run().toResponse().text()).not.toContain(
      "secret",
    );
  });
});

describe("a reply that is not an answer", () => {
  test.each<{ method: Method; reply: string }>([
    { method: "text", reply: "" },
    { method: "text", reply: " \n" },
    { method: "text", reply: "<think>At six.</think>" },
    { method: "text", reply: "<reasoning>At six" },
    { method: "text", reply: "At six.At six." },
    { method: "text", reply: "</s>" },
    { method: "text", reply: "```text\n```\n" },
    { method: "home", reply: '{"town":"string","street":"string"}' },
    { method: "total", reply: 'Assuming a usual receipt: {"total": 12.5}' },
    { method: "text", reply: "<｜end▁of▁sentence｜>" },
    { method: "rows", reply: 'Part 1 of 3:\n[{"name":"a","n":1}]' },
    { method: "total", reply: 'There is no receipt. A typical one: {"total": 12.5}' },
    { method: "total", reply: '{"total": 12.5}\n(This is a fictional receipt.)' },
    { method: "strings", reply: 'Here are a few of them: ["a", "b"]' },
    { method: "strings", reply: '["a", "b"]\nThis list is not exhaustive.' },
    { method: "strings", reply: '["a", "b", "[...]"]' },
    { method: "boat", reply: '{"type":"object","properties":{"type":{"type":"string"}}}' },
    { method: "data", reply: '{"type":"object","additionalProperties":{}}' },
    { method: "home", reply: '{"town":"...","street":"<street>"}' },
    { method: "home", reply: '{"town":"Quimperl\\u0000e9","street":"Rue"}' },
    { method: "total", reply: 'Please send the receipt. Example: {"total": 12.5}' },
    { method: "total", reply: `I will reply in this format:\n${fenced('{"total": 0}')}` },
    { method: "total", reply: `The output format is:\n${fenced('{"total": 0}')}` },
    { method: "total", reply: '{"total": 12.5}\nThat is only an example.' },
    { method: "total", reply: '{"total": 0, "error": "no receipt"}' },
    { method: "flag", reply: 'I cannot decide, so I will not say {"result": true} here.' },
    { method: "flag", reply: 'Je ne dirai pas {"result": true} ici.' },
    { method: "flag", reply: '{"unsafe": true}' },
    { method: "flag", reply: "Answer: true\nAnswer: false" },
    { method: "flag", reply: "Answer: true\nWait, the dates differ." },
    { method: "label", reply: "It is not:\nHAM" },
    { method: "label", reply: "HAM: no, not at all" },
    { method: "label", reply: '["SPAM", "HAM"]' },
    { method: "label", reply: "It is unlike [HAM] in tone." },
    { method: "rows", reply: '[{name":"x]","n":0},{"name":"a","n":1}]' },
    { method: "rows", reply: '{"name":"a","n":1}\n{"name":"a","n":1}' },
    { method: "strings", reply: '["a", "b", "..."]' },
    { method: "strings", reply: '["a", "b", "and 20 more"]' },
    { method: "strings", reply: '["a", "b" // remaining items omitted\n]' },
    { method: "strings", reply: '["a", "b"]\n(and so on)' },
    { method: "strings", reply: 'Here are the first 2:\n["a", "b"]' },
    { method: "strings", reply: '{"result": ["a"], "has_more": true}' },
    { method: "boat", reply: '{"type":"\\frac{a}{b}"}' },
    { method: "boat", reply: 'Here: {"type":"2 \\times 3"}' },
    { method: "boat", reply: '{"type":"$a \\neq b$"}' },
    { method: "homes", reply: '{"result":[{"town":"string","street":"string"}]}' },
    { method: "homes", reply: '[{"town":"Ayr","street":"High"},{"town":"...","street":"..."}]' },
    { method: "strings", reply: '["a", "b", "... (38 more ports omitted for brevity)"]' },
    { method: "strings", reply: '["Ayr", "...", "Cork"]' },
    { method: "strings", reply: '["a", "b", "etc."]' },
    { method: "strings", reply: '{"result":["a", "b"],"note":"Only the first 2 of 40 are listed."}' },
    { method: "rows", reply: '{"name":"All","n":1,"rows":[{"name":"a","n":1}]}' },
    { method: "total", reply: '{"total": 40}\n\nWait, I forgot the tax. The total should be 48.' },
    { method: "total", reply: '{"total": 1}\nNote: I used 1 as a placeholder.' },
    { method: "total", reply: `I couldn't find an invoice in your message.\n\n{"total": 0}` },
    { method: "numbers", reply: "The periods are 30 and 45 days [1, 2]." },
    { method: "trees", reply: '{"result":"oak"}' },
    { method: "pet", reply: "{name: string}" },
    { method: "pet", reply: '{"name": "Rex" "kind": "dog"}' },
  ])("$method refuses $reply", async ({ method, reply }) => {
    await issuesOf(read(method, reply));
  });

  test("dots inside a list are accepted if the model gives the same answer again, and a last item of dots is not", async () => {
    const insisting = (reply: string) => watched(new Ask(), [reply, reply, reply]);
    const pages = insisting('["1", "2", "...", "10"]');
    expect([await pages.view.strings(), pages.requests.length]).toEqual([["1", "2", "...", "10"], 2]);
    await issuesOf(insisting('["1", "2", "..."]').view.strings());
  });

  test("a tool's signature on a line of its own is no call", async () => {
    const about = "I have one tool:\n\nmaster(port: string)\n\nAsk me anything.";
    expect(await replying(new Harbour(), about).text()).toBe(about);
  });

  test("a pair of types beside real text is no template", async () => {
    class Code {
      @llm() async read(): Promise<{ name: string; signature: { takes: string; gives: string } }> {}
    }
    const trim = { name: "trim", signature: { takes: "string", gives: "string" } };
    expect(await replying(new Code(), JSON.stringify(trim)).read()).toEqual(trim);
  });

  test("a template with zeros for its numbers is refused, and an ellipsis beside a zero is not", async () => {
    class Census {
      @llm() async person(): Promise<{ name: string; age: number }> {}
    }
    await issuesOf(replying(new Census(), '{"name":"<name>","age":0}').person());
    expect(await replying(new Census(), '{"name":"...","age":0}').person()).toEqual({ name: "...", age: 0 });
  });

  const name = fc.string({ unit: fc.constantFrom(...'ab]}[{,:"\\ '), maxLength: 3 });
  const lists = fc.uniqueArray(fc.record({ name, n: fc.nat(9) }), {
    minLength: 2,
    maxLength: 3,
    selector: ({ n }) => n,
  });
  const outcome = (reply: string) =>
    withOptions(new Ask(), { model: scripted([reply]), maxRepairs: 0 })
      .rows()
      .catch((error) => expect(error.code).toBe("invalid_output"));

  test("no fragment of a list yields a value, unless it is whole JSON by itself", () =>
    fc.assert(
      fc.asyncProperty(lists, fc.boolean(), fc.nat(), fc.nat(), async (rows, isWrapped, a, b) => {
        const reply = JSON.stringify(isWrapped ? { result: rows } : rows);
        const [from, to] = [a % reply.length, b % reply.length].sort((x, y) => x - y);
        for (const fragment of [reply.slice(0, to), reply.slice(from! + 1), reply.slice(from, to)]) {
          if ((await outcome(fragment)) !== undefined) expect(() => JSON.parse(fragment)).not.toThrow();
        }
      }),
      { seed: 2027, numRuns: 300 },
    ));

  test("a list that has lost a quote or a bracket never yields some of its items", () =>
    fc.assert(
      fc.asyncProperty(lists, fc.nat(), fc.constantFrom("", "Here:\n"), async (rows, place, lead) => {
        const json = JSON.stringify(rows);
        const marks = [...json.matchAll(/["[\]{}]/g)];
        const { index } = marks[place % marks.length]!;
        const value = await outcome(lead + json.slice(0, index) + json.slice(index + 1));
        if (value !== undefined) expect(value.map(({ n }) => n)).toEqual(rows.map(({ n }) => n));
      }),
      { seed: 2027, numRuns: 300 },
    ));
});

describe("a reply with one reading", () => {
  const rex = { name: "Rex", kind: "dog" };

  test.each<{ method: Method; reply: string; value: unknown }>([
    { method: "total", reply: 'Sure, here it is: {"total": 2} Enjoy!', value: { total: 2 } },
    {
      method: "total",
      reply: `Here it is in JSON format:\n${fenced('{"total": 2}')}\nLet me know if you need more.`,
      value: { total: 2 },
    },
    { method: "total", reply: `Tax is not included.\n${fenced('{"total": 2}')}`, value: { total: 2 } },
    { method: "total", reply: '[{"total": "12,111.5"}]', value: { total: 12111.5 } },
    ...["a\nthe", "x\ttimes", "\\frac{a}{b} \\\\beta", "$5\nu $6", "a\neq = 1", "\fPage 2"].map((type) => ({
      method: "boat" as const,
      reply: JSON.stringify({ type }),
      value: { type },
    })),
    { method: "total", reply: 'It is $\\frac{4}{2}$.\n{"total": 2}', value: { total: 2 } },
    { method: "strings", reply: '["bin", "dev", "etc"]', value: ["bin", "dev", "etc"] },
    { method: "strings", reply: '["Wait", "...", "what"]', value: ["Wait", "...", "what"] },
    { method: "strings", reply: '{"result":["a"],"note":"That is all."}', value: ["a"] },
    {
      method: "data",
      reply: '{"row":{"a":"string","b":"string"}}',
      value: { row: { a: "string", b: "string" } },
    },
    {
      method: "total",
      reply: `I couldn't find the tax. Here is the total: {"total": 2}`,
      value: { total: 2 },
    },
    { method: "total", reply: `I couldn't find any errors.\n{"total": 0}`, value: { total: 0 } },
    { method: "total", reply: 'Wait, there is tax.\n{"total": 2}\nIt is actually due.', value: { total: 2 } },
    { method: "strings", reply: "I couldn't find a port.\n[]", value: [] },
    { method: "total", reply: '{"total": 0}\nI did not find anything wrong.', value: { total: 0 } },
    {
      method: "pet",
      reply: 'I could not find its kind, so I left it out.\n{"name":"Rex"}',
      value: { name: "Rex" },
    },
    {
      method: "boat",
      reply: '{"type":"new(KEY)"}\nI used KEY as a placeholder for your key.',
      value: { type: "new(KEY)" },
    },
    { method: "numbers", reply: "Die Primzahlen sind [2, 3, 5, 7].", value: [2, 3, 5, 7] },
    { method: "numbers", reply: "The primes are [2, 3].", value: [2, 3] },
    { method: "numbers", reply: "The terms name two periods [1, 2]:\n[30, 45]", value: [30, 45] },
    { method: "label", reply: '["spam"]', value: "SPAM" },
    { method: "label", reply: "not spam", value: "NOT_SPAM" },
    { method: "label", reply: "**Ham** is the answer", value: "HAM" },
    { method: "label", reply: "HAM - a note from a friend", value: "HAM" },
    { method: "label", reply: "It reads like spam. So it is classified as:\n\n- **SPAM**", value: "SPAM" },
    { method: "label", reply: '{"category": "HAM"}', value: "HAM" },
    {
      method: "maybeLabel",
      reply: `Neither fits, so the response is:\n${fenced("null")}\nThat is all.`,
      value: null,
    },
    { method: "labels", reply: "[red, BLUE]", value: ["red", "blue"] },
    { method: "labels", reply: '{"result": "red"}', value: ["red"] },
    { method: "flag", reply: "The dates match.\n\nAnswer: **True**", value: true },
    { method: "flag", reply: "False\n\nThe dates differ.", value: false },
    { method: "flag", reply: "Yes.", value: true },
    { method: "number", reply: "6 times 7 makes 42. The answer is 42.", value: 42 },
    { method: "number", reply: '{"answer": 42}', value: 42 },
    { method: "pet", reply: '{"name": "Rex", "kind": dog}', value: rex },
    { method: "pet", reply: '{"name": "Rex"\r\n"kind": "dog"}', value: rex },
    { method: "pet", reply: "{“name”: “Rex”, “kind”: “dog”}", value: rex },
    { method: "pet", reply: '{"name": `a "b"`}', value: { name: 'a "b"' } },
    { method: "pet", reply: '{"name": """a "b" c"""}', value: { name: 'a "b" c' } },
    {
      method: "data",
      reply: '{"type":"object","properties":{"a":{}}}',
      value: { type: "object", properties: { a: {} } },
    },
  ])("$method reads $reply", async ({ method, reply, value }) => {
    expect(await read(method, reply)).toEqual(value);
  });
});

test("a Map keeps the order in which its keys were written, though they are integers", async () => {
  const ranks = await replying(new Ask(), '{"907": 9, "a": 5, "12": 1}').ranks();
  expect([...ranks.keys()]).toEqual(["907", "a", "12"]);
});

test("a Map reaches the model in its own order, though its keys are integers", async () => {
  const ranking = new Map([
    ["907", 9],
    ["12", 1],
  ]);
  class Search {
    @tool() hits(): Map<string, number>[] {
      return [ranking];
    }
    @llm() async describe(hits: Map<string, number>, photo: Media): Promise<string> {}
    @llm() async best<T extends number>(hits: Map<string, T>): Promise<T> {}
  }
  const replies = [{ calls: [{ name: "hits" }] }, "ok", { result: "@1" }];
  const { view, requests } = watched(new Search(), replies);
  await view.describe(ranking, Media.fromUrl("https://example.com/a.png"));
  await view.best(ranking);
  expect(requests[1]!.messages[0]!.content).toMatch(/^{"hits":{"907":9,"12":1},"photo":"[^"]+"}$/);
  expect(requests[1]!.messages[2]!.content).toBe('[{"907":9,"12":1}]');
  expect(requests[2]!.messages[0]!.content).toMatch(/"907".*"12"/);
});
