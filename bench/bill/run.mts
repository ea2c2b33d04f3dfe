// npm run bill: what the input of 1,000 classifications costs, under each vendor's rules for prompt caching.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, Output, type LanguageModel } from "ai";
import { anthropic, llm, openai, withOptions, type Model } from "llmethod";
import { strictEqual } from "node:assert";
import { messages } from "../../test/support/servers/messages.js";
import { billOf, PromptCache } from "../../test/support/servers/prompt-cache.js";
import { responses } from "../../test/support/servers/responses.js";

const CALLS = 1000;
const LABELS = ["billing", "delivery", "other"] as const;
/** 3,000 tokens, at the cache's four characters a token. */
const POLICY = "A ticket about a charge is billing, and one about a parcel is delivery. "
  .repeat(200)
  .slice(0, 12_000);
const ticket = (n: number) => `Ticket ${n}: ${"I was charged twice for my order. ".repeat(6)}`;

class Triage {
  /** Classify the ticket. */
  @llm({ system: POLICY })
  async label(ticket: string): Promise<(typeof LABELS)[number]> {}
}

type Vendor = "openai" | "anthropic";
type Contender = (fetch: typeof globalThis.fetch) => (ticket: string) => Promise<string>;

function ours(model: Model): (ticket: string) => Promise<string> {
  const triage = withOptions(new Triage(), { model });
  return (text) => triage.label(text);
}

type Settings = Record<string, Record<string, Record<string, string>>>;

function theirs(
  model: LanguageModel,
  onSystem?: Settings,
  onCall?: Settings,
): (ticket: string) => Promise<string> {
  const content = `${POLICY}\n\nClassify the ticket.`;
  const instructions = { role: "system", content, providerOptions: onSystem } as const;
  const output = Output.choice({ options: [...LABELS] });
  return async (prompt) =>
    (await generateText({ model, instructions, prompt, output, providerOptions: onCall })).output;
}

const apiKey = "key";
const [GPT, CLAUDE] = ["gpt-6-luna", "claude-haiku-5-5"];
const CONTENDERS: Record<Vendor, Record<string, Contender>> = {
  openai: {
    "llmethod, default": (fetch) => ours(openai(GPT, { apiKey, fetch })),
    "AI SDK, default": (fetch) => theirs(createOpenAI({ apiKey, fetch })(GPT)),
    "AI SDK, best": (fetch) =>
      theirs(
        createOpenAI({ apiKey, fetch })(GPT),
        { openai: { promptCacheBreakpoint: { mode: "explicit" } } },
        { openai: { promptCacheOptions: { mode: "explicit" } } },
      ),
  },
  anthropic: {
    "llmethod, default": (fetch) => ours(anthropic(CLAUDE, { apiKey, fetch })),
    "AI SDK, default": (fetch) => theirs(createAnthropic({ apiKey, fetch })(CLAUDE)),
    "AI SDK, best": (fetch) =>
      theirs(createAnthropic({ apiKey, fetch })(CLAUDE), {
        anthropic: { cacheControl: { type: "ephemeral" } },
      }),
  },
};

async function measure(vendor: Vendor, contender: Contender) {
  const [cache, face] = [new PromptCache(), vendor === "openai" ? responses : messages];
  const sum = { total: 0, read: 0, written: 0 };
  // No request leaves the process.
  const classify = contender(async (_, init) => {
    const body = JSON.parse(init!.body as string);
    const tokens = cache.use(body, vendor);
    for (const key of ["total", "read", "written"] as const) sum[key] += tokens[key];
    return Response.json({ id: "r", ...face.respond({ text: '{"result":"billing"}' }, body, 1) });
  });
  for (let n = 0; n < CALLS; n++) strictEqual(await classify(ticket(n)), "billing");
  return { ...sum, bill: Math.round(billOf(sum)) };
}

async function main(): Promise<void> {
  const rows: Record<string, object> = {};
  for (const vendor of ["openai", "anthropic"] as const) {
    for (const [name, contender] of Object.entries(CONTENDERS[vendor])) {
      rows[`${vendor}: ${name}`] = await measure(vendor, contender);
    }
  }
  console.table(rows);
}

void main();
