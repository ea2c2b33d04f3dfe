// One run that reads a page of 8 KB in each round.
import {
  generateText,
  isStepCount,
  mapToolResults,
  pruneMessages,
  tool as aiTool,
  type ModelMessage,
} from "ai";
import {
  ClearToolUsesEdit,
  contextEditingMiddleware,
  createAgent,
  summarizationMiddleware,
  tool as langChainTool,
  type AgentMiddleware,
} from "langchain";
import { llm, tool, withOptions, type Options } from "llmethod";
import { z } from "zod";
import { aiSdk, aiSdkSummary, langChain, ours } from "./clients.mjs";
import { Host, prose, summaryFor, textOf, type Answer, type Body } from "./host.mjs";

const WINDOW = 128_000;
const BUDGET = 30_000;
const JOB = "Read every page of the report, and say what is owed.";
const pageOf = (page: number): string => prose(page, 8_192);
const description = "Gives a page of the report.";
const input = z.object({ page: z.number() });

class Auditor {
  /** Gives a page of the report. */
  @tool()
  read(page: number): string {
    return pageOf(page);
  }
  @llm()
  async audit(job: string): Promise<string> {}
}

type Contender = (host: Host) => Promise<unknown>;

const llmethod =
  (options: Options): Contender =>
  (host) =>
    withOptions(new Auditor(), { model: ours(host), maxSteps: Infinity, ...options }).audit(JOB);

type Compact = (
  messages: ModelMessage[],
  tokens: number,
  host: Host,
) => ModelMessage[] | Promise<ModelMessage[]>;

const withAiSdk =
  (compact?: Compact): Contender =>
  (host) =>
    generateText({
      model: aiSdk(host),
      prompt: JOB,
      tools: { read: aiTool({ description, inputSchema: input, execute: ({ page }) => pageOf(page) }) },
      stopWhen: isStepCount(10_000),
      prepareStep:
        compact &&
        (async ({ messages, steps }) => ({
          messages: await compact(messages, steps.at(-1)?.usage.inputTokens ?? 0, host),
        })),
    });

const cleared = (messages: ModelMessage[]): ModelMessage[] =>
  mapToolResults(messages, ({ exchangesFromEnd }) =>
    exchangesFromEnd >= 2 ? { type: "text", value: "[cleared]" } : undefined,
  );

const withLangChain =
  (middleware: (host: Host) => AgentMiddleware[]): Contender =>
  (host) =>
    createAgent({
      model: langChain(host),
      tools: [
        langChainTool(({ page }: { page: number }) => pageOf(page), {
          name: "read",
          description,
          schema: input,
        }),
      ],
      middleware: middleware(host),
    }).invoke({ messages: [{ role: "user", content: JOB }] }, { recursionLimit: 100_000 });

/** The peers keep two rounds whole, as llmethod does at this budget. */
const PEERS: Record<string, Contender> = {
  "AI SDK, default": withAiSdk(),
  "AI SDK, clearing at 30,000": withAiSdk((messages, tokens) =>
    tokens > BUDGET ? cleared(messages) : messages,
  ),
  "AI SDK, summarising at 30,000": withAiSdk((messages, tokens, host) =>
    tokens > BUDGET ? aiSdkSummary(host, messages) : messages,
  ),
  "AI SDK, pruning at 30,000": withAiSdk((messages, tokens) =>
    tokens > BUDGET ? pruneMessages({ messages, toolCalls: "before-last-4-messages" }) : messages,
  ),
  "AI SDK, pruning at every step": withAiSdk((messages) =>
    pruneMessages({ messages, toolCalls: "before-last-4-messages" }),
  ),
  "LangChain, default": withLangChain(() => []),
  "LangChain, contextEditingMiddleware()": withLangChain(() => [contextEditingMiddleware()]),
  "LangChain, clearing at 30,000": withLangChain(() => [
    contextEditingMiddleware({
      edits: [new ClearToolUsesEdit({ trigger: { tokens: BUDGET }, keep: { messages: 2 } })],
    }),
  ]),
  "LangChain, summarising at 30,000": withLangChain((host) => [
    summarizationMiddleware({ model: langChain(host), trigger: { tokens: BUDGET }, keep: { messages: 4 } }),
  ]),
};

const OURS: Record<string, Contender> = {
  "llmethod, default": llmethod({}),
  "llmethod, atTokens: 30,000": llmethod({ compact: { atTokens: BUDGET } }),
};

/** Reads every page, and then, where there is a recall tool, reads `recalls` of them again and compares them. */
async function measure(contender: Contender, rounds: number, window: number, recalls = 0) {
  let [page, recalled, same] = [0, 0, 0];
  let bill: number | undefined;
  const sample = (index: number): number => Math.floor((index * rounds) / recalls);
  function answer({ tools, messages }: Body): Answer {
    if (!tools) return summaryFor(host);
    if (page < rounds) return { name: "read", args: { page: page++ } };
    bill ??= host.bill;
    if (recalled > 0 && textOf(messages.at(-1)!) === pageOf(sample(recalled - 1))) same++;
    if (recalled < recalls) return { name: "recall", args: { handle: `r${2 * sample(recalled++) + 2}` } };
    return "Nothing is owed.";
  }
  const host = new Host(window, answer);
  const failure = await contender(host).then(
    () => undefined,
    (error: Error) => {
      if (!/context length/.test(error.message)) throw error;
      return `fails after ${page} rounds`;
    },
  );
  return { failure, bill: bill!, largest: host.largest, recalled: recalls ? `${same} of ${recalls}` : "no" };
}

export async function benchRounds(): Promise<void> {
  const everything = await measure(llmethod({ compact: false }), 200, Infinity);
  const rows: Record<string, object> = { "Keeping everything, with no window": { bill: everything.bill } };
  for (const [name, contender] of Object.entries({ ...OURS, ...PEERS })) {
    const { failure, bill, largest, recalled } = await measure(
      contender,
      200,
      WINDOW,
      name in OURS ? 200 : 0,
    );
    const share = `${((100 * bill) / everything.bill).toFixed(1)}%`;
    rows[name] = failure ? { bill: failure } : { bill, share, largest, recalled };
  }
  console.log("200 rounds");
  console.table(rows);
}

export async function benchManyRounds(): Promise<void> {
  const rows: Record<string, object> = {};
  for (const [name, contender] of Object.entries(OURS)) {
    const { failure, bill, recalled } = await measure(contender, 2_000, WINDOW, 200);
    rows[name] = { bill: failure ?? bill, recalled };
  }
  console.log("2,000 rounds");
  console.table(rows);
}
