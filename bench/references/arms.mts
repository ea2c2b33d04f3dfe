// The same instructions and data, through llmethod and through the AI SDK.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, Output } from "ai";
import { llm, openai, withOptions, type Quote } from "llmethod";
import { z } from "zod";
import type { Product, ProductTask, SpanTask } from "./tasks.mjs";

export interface Server {
  modelId: string;
  baseURL: string;
  fetch: typeof fetch;
}

export type Arms<Task, Answer> = Record<string, (server: Server, task: Task) => Promise<Answer>>;

const MAX_TOKENS = 300;

class Assistant {
  /** Choose the item that has the option. */
  @llm()
  async choose<T extends Product>(items: T[], option: string): Promise<T> {}

  /**
   * List only the items that have the option.
   * @returns @minItems 1 @maxItems 4
   */
  @llm()
  async filter<T extends Product>(items: T[], option: string): Promise<T[]> {}

  /**
   * List all the items by price, cheapest first.
   * @returns @minItems 4 @maxItems 4
   */
  @llm()
  async rank<T extends Product>(items: T[]): Promise<T[]> {}

  /** Answer the question with the exact words of the message, and as few as possible. */
  @llm()
  async quote(message: string, question: string): Promise<Quote> {}
}

const INSTRUCTIONS = {
  choose: "Choose the item that has the option.",
  filter: "List only the items that have the option.",
  rank: "List all the items by price, cheapest first.",
  quote: "Answer the question with the exact words of the message, and as few as possible.",
};

const assistant = ({ modelId, baseURL, fetch }: Server): Assistant =>
  withOptions(new Assistant(), {
    model: openai(modelId, { baseURL, fetch }),
    temperature: 0,
    maxTokens: MAX_TOKENS,
  });

/** The server enforces the schema but does not show it to the model, so the system prompt has it too. */
async function aiSdk<T>(
  { modelId, baseURL, fetch }: Server,
  kind: keyof typeof INSTRUCTIONS,
  input: object,
  result: z.ZodType<T>,
): Promise<T> {
  const schema = z.object({ result });
  const { $schema: _, ...shown } = z.toJSONSchema(schema);
  const { output } = await generateText({
    model: createOpenAICompatible({ name: "server", baseURL, fetch, supportsStructuredOutputs: true })(
      modelId,
    ),
    system: `${INSTRUCTIONS[kind]}\n\nGive your final answer as JSON only, fitting this schema:\n${JSON.stringify(shown)}`,
    prompt: JSON.stringify(input),
    output: Output.object({ schema }),
    temperature: 0,
    maxOutputTokens: MAX_TOKENS,
  });
  return output.result;
}

async function askForProducts<T>(server: Server, task: ProductTask, one: z.ZodType<T>): Promise<T[]> {
  const { kind, items, option } = task;
  if (kind === "choose") return [await aiSdk(server, kind, { items, option }, one)];
  return kind === "rank"
    ? aiSdk(server, kind, { items }, z.array(one).length(4))
    : aiSdk(server, kind, { items, option }, z.array(one).min(1).max(4));
}

export const PRODUCT_ARMS: Arms<ProductTask, Product[]> = {
  llmethod: async (server, { kind, items, option }) =>
    kind === "rank" ? assistant(server).rank(items) : [await assistant(server)[kind](items, option)].flat(),
  records: (server, task) =>
    askForProducts(server, task, z.object({ item_id: z.string(), options: z.string(), price: z.number() })),
  async ids(server, task) {
    const byId = new Map(task.items.map((item) => [item.item_id, item]));
    const ids = await askForProducts(server, task, z.enum([...byId.keys()]).describe("An item_id."));
    return ids.map((id) => byId.get(id)!);
  },
};

const PASSAGE = z.string().describe("A passage copied exactly from the message.");

export const SPAN_ARMS: Arms<SpanTask, string> = {
  llmethod: async (server, { message, question }) => (await assistant(server).quote(message, question)).text,
  strings: (server, { message, question }) => aiSdk(server, "quote", { message, question }, PASSAGE),
};
