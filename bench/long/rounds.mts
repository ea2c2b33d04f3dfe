// One run that reads a page in each round.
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
const EVEN = (_page: number): number => 8_192;
/** From 200 characters to 40,000, and most of them short. The golden ratio spreads them without a pattern. */
const UNEVEN = (page: number): number => Math.round(200 * 200 ** ((page * 0.618_034) % 1));
let charsOf = EVEN;
const pageOf = (page: number): string => prose(page, charsOf(page));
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
  "AI SDK, pruning at 20,000": withAiSdk((messages, tokens) =>
    tokens > 20_000 ? pruneMessages({ messages, toolCalls: "before-last-4-messages" }) : messages,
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
  let totals: { bill: number; mean: number; largest: number } | undefined;
  const sample = (index: number): number => Math.floor((index * rounds) / recalls);
  const recall = (index: number, offset: number): Answer => ({
    name: "recall",
    args: { handle: `r${2 * sample(index) + 2}`, offset },
  });
  let text = "";
  function answer({ tools, messages }: Body): Answer {
    if (!tools) return summaryFor(host);
    if (page < rounds) return { name: "read", args: { page: page++ } };
    totals ??= { bill: host.bill, mean: Math.round(host.input.total / host.requests), largest: host.largest };
    if (recalled > 0) {
      const [, part, offset] = /^(.*?)(?:\n\[Cut off.*offset (\d+)\.\])?$/s.exec(textOf(messages.at(-1)!))!;
      text += part;
      if (offset) return recall(recalled - 1, Number(offset));
      if (text === pageOf(sample(recalled - 1))) same++;
      text = "";
    }
    if (recalled < recalls) return recall(recalled++, 0);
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
  return { failure, ...totals!, recalled: recalls ? `${same} of ${recalls}` : "no" };
}

export const benchRounds = (): Promise<void> => compareAll("200 rounds of 8 KB", EVEN);
export const benchUnevenRounds = (): Promise<void> => compareAll("200 rounds of 0.2 to 40 KB", UNEVEN);

async function compareAll(title: string, sizes: typeof charsOf): Promise<void> {
  charsOf = sizes;
  const everything = await measure(llmethod({ compact: false }), 200, Infinity);
  const rows: Record<string, object> = { "Keeping everything, with no window": { bill: everything.bill } };
  for (const [name, contender] of Object.entries({ ...OURS, ...PEERS })) {
    const { failure, bill, mean, largest, recalled } = await measure(
      contender,
      200,
      WINDOW,
      name in OURS ? 200 : 0,
    );
    const share = `${((100 * bill) / everything.bill).toFixed(1)}%`;
    rows[name] = failure ? { bill: failure } : { bill, share, mean, largest, recalled };
  }
  console.log(title);
  console.table(rows);
}

export async function benchManyRounds(): Promise<void> {
  charsOf = EVEN;
  const rows: Record<string, object> = {};
  for (const [name, contender] of Object.entries(OURS)) {
    const { failure, bill, recalled } = await measure(contender, 2_000, WINDOW, 200);
    rows[name] = { bill: failure ?? bill, recalled };
  }
  console.log("2,000 rounds");
  console.table(rows);
}
