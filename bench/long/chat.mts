// A chat of 1,000 turns, each with 400 characters from the user and 1,000 from the model.
import { generateText, type ModelMessage } from "ai";
import { createAgent, HumanMessage, summarizationMiddleware, type BaseMessage } from "langchain";
import { Chat, llm, withOptions } from "llmethod";
import { aiSdk, aiSdkSummary, langChain, ours } from "./clients.mjs";
import { Host, prose, summaryFor, textOf } from "./host.mjs";

const TURNS = 1_000;
const WINDOW = 128_000;
/** About the 400,000 characters at which a `Chat` is summarised by default. */
const BUDGET = 100_000;

class Friend {
  @llm()
  async talk(message: string): Promise<string> {}
}

type Contender = (host: Host) => (message: string) => Promise<unknown>;

const llmethod =
  (maxChars?: number): Contender =>
  (host) => {
    const friend = withOptions(new Friend(), { model: ours(host), chat: new Chat({ maxChars }) });
    return (message) => friend.talk(message);
  };

const withAiSdk =
  (budget: number): Contender =>
  (host) => {
    let messages: ModelMessage[] = [];
    return async (content) => {
      const { text, usage } = await generateText({
        model: aiSdk(host),
        messages: [...messages, { role: "user", content }],
      });
      messages.push({ role: "user", content }, { role: "assistant", content: text });
      if (usage.inputTokens! > budget) messages = await aiSdkSummary(host, messages);
    };
  };

const withLangChain =
  (budget?: number): Contender =>
  (host) => {
    const model = langChain(host);
    const middleware = budget ? [summarizationMiddleware({ model, trigger: { tokens: budget } })] : [];
    const agent = createAgent({ model, tools: [], middleware });
    let messages: BaseMessage[] = [];
    return async (content) => {
      ({ messages } = await agent.invoke({ messages: [...messages, new HumanMessage(content)] }));
    };
  };

const CONTENDERS: Record<string, Contender> = {
  "llmethod, default": llmethod(),
  "llmethod, maxChars: 100,000": llmethod(100_000),
  "AI SDK, default": withAiSdk(Infinity),
  "AI SDK, summarising": withAiSdk(BUDGET),
  "LangChain, default": withLangChain(),
  "LangChain, summarising": withLangChain(BUDGET),
};

export async function benchChat(): Promise<void> {
  const rows: Record<string, object> = {};
  for (const [name, contender] of Object.entries(CONTENDERS)) {
    const host: Host = new Host(WINDOW, ({ messages }) =>
      /^(\{"message":")?Turn \d/.test(textOf(messages.at(-1)!))
        ? prose(host.requests + TURNS, 1_000)
        : summaryFor(host),
    );
    const say = contender(host);
    let turn = 0;
    try {
      for (; turn < TURNS; turn++) await say(`Turn ${turn}: ${prose(turn, 400)}`);
      const cached = `${((100 * host.input.read) / host.input.total).toFixed(1)}%`;
      rows[name] = { bill: host.bill, requests: host.requests, cached };
    } catch (error) {
      if (!/context length/.test((error as Error).message)) throw error;
      rows[name] = { bill: `fails after ${turn} turns` };
    }
  }
  console.log("A chat of 1,000 turns");
  console.table(rows);
}
