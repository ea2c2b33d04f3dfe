// The questions of the Berkeley Function Calling Leaderboard, each against all the functions of its set.
import { generateText, isStepCount, jsonSchema, tool as aiTool, toolSearch } from "ai";
import { defineTool, llm, withOptions, type Schema } from "llmethod";
import { readRows } from "llmethod/bulk";
import { join } from "node:path";
import { aiSdk, ours } from "./clients.mjs";
import { Host } from "./host.mjs";

interface Definition {
  name: string;
  description: string;
  parameters: Schema;
}

interface Case {
  question: string;
  right: string;
}

const TYPES: Record<string, string | undefined> = {
  dict: "object",
  float: "number",
  tuple: "array",
  any: undefined,
};
const legal = (name: string): string => name.replaceAll(".", "-");

async function load(folder: string, sets: string[]): Promise<{ catalogue: Definition[]; cases: Case[] }> {
  const catalogue = new Map<string, Definition>();
  const cases: Case[] = [];
  for (const set of sets) {
    type Question = { question: { content: string }[][]; function: Definition[] };
    const questions = await readRows<Question>(join(folder, `${set}-questions.jsonl`));
    const answers = await readRows<{ ground_truth: object[] }>(join(folder, `${set}-answers.jsonl`));
    for (const [index, { question, function: functions }] of questions.entries()) {
      for (const each of functions) {
        const text = JSON.stringify({ ...each, name: legal(each.name) }, (key, value) =>
          key === "type" && value in TYPES ? TYPES[value] : key === "optional" ? undefined : value,
        );
        if (!catalogue.has(legal(each.name))) catalogue.set(legal(each.name), JSON.parse(text));
      }
      const right = legal(Object.keys(answers[index]!.ground_truth[0]!)[0]!);
      cases.push({ question: question[0]!.at(-1)!.content, right });
    }
  }
  return { catalogue: [...catalogue.values()], cases };
}

class Helper {
  @llm()
  async help(question: string): Promise<string> {}
}

type Contender = (catalogue: Definition[]) => (host: Host, question: string) => Promise<unknown>;

const llmethod: Contender = (catalogue) => {
  const tools = catalogue.map((each) => defineTool({ ...each, run: () => "" }));
  return (host, question) => withOptions(new Helper(), { model: ours(host), tools }).help(question);
};

const withAiSdk =
  (maxResults?: number): Contender =>
  (catalogue) => {
    const deferLoading = maxResults !== undefined;
    const listed = catalogue.map(({ name, description, parameters }) => [
      name,
      aiTool({ description, deferLoading, inputSchema: jsonSchema(parameters as object), execute: () => "" }),
    ]);
    const tools = {
      ...Object.fromEntries(listed),
      ...(deferLoading && { search: toolSearch({ maxResults }) }),
    };
    return (host, prompt) => generateText({ model: aiSdk(host), tools, prompt, stopWhen: isStepCount(2) });
  };

const CONTENDERS: Record<string, Contender> = {
  "llmethod, default": llmethod,
  "AI SDK, default": withAiSdk(),
  "AI SDK, toolSearch()": withAiSdk(5),
  "AI SDK, toolSearch({ maxResults: 25 })": withAiSdk(25),
};

/** The second catalogue is larger, and is asked only the questions that the first was not. */
const SETS = [["multiple"], ["simple_python", "parallel", "multiple"]];

export async function benchTools(folder: string): Promise<void> {
  for (const sets of SETS) {
    const { catalogue, cases } = await load(folder, sets);
    const asked = sets.length > 1 ? cases.slice(0, -200) : cases;
    const rows: Record<string, object> = {};
    for (const [name, contender] of Object.entries(CONTENDERS)) {
      const ask = contender(catalogue);
      let [found, requests, tokens, most] = [0, 0, 0, 0];
      for (const { question, right } of asked) {
        // A model that has only a search tool searches with the user's own words.
        const host = new Host(Infinity, ({ tools = [], messages }) => {
          const names = tools.map((each) => each.function.name);
          if (names.join() === "search" && messages.length === 1)
            return { name: "search", args: { query: question } };
          if (names.includes(right)) found++;
          return "Done.";
        });
        await ask(host, question);
        requests += host.requests;
        tokens += host.input.total;
        most = Math.max(most, host.input.total);
      }
      rows[name] = {
        "right tool on offer": `${((100 * found) / asked.length).toFixed(1)}%`,
        requests: requests / asked.length,
        "mean tokens": Math.round(tokens / asked.length),
        "most tokens": most,
      };
    }
    console.log(`${asked.length} questions, ${catalogue.length} tools`);
    console.table(rows);
  }
}
