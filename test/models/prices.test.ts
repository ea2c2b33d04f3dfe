import { statSync } from "node:fs";
import { calcPrice, findProvider } from "@pydantic/genai-prices";
import { costOf, priceOf, windowOf } from "../../dist/lib/models/prices";
import type { Wire } from "../support/servers";

const VENDORS = [
  { providerId: "openai", prefix: "openai" },
  { providerId: "anthropic", prefix: "anthropic.messages" },
  { providerId: "google", prefix: "google.generative-ai" },
  { providerId: "aws", prefix: "amazon-bedrock" },
  { providerId: "mistral", prefix: "mistral.chat" },
  { providerId: "groq", prefix: "groq.chat" },
  { providerId: "x-ai", prefix: "xai.chat" },
];

/** The ids that a match rule of the source package spells out. */
const idsIn = (rule: Wire): string[] =>
  rule.or?.flatMap(idsIn) ?? [rule.equals ?? rule.starts_with ?? rule.contains ?? []].flat();

test.each(VENDORS)(
  "the table gives the same bill as its source for $providerId",
  ({ providerId, prefix }) => {
    const ids = findProvider({ providerId })!.models.flatMap(({ match }) => idsIn(match));
    const known = ids.filter(
      (id) => priceOf(`${prefix}:${id}`) && !/embed|image|audio|tts|live|realtime/.test(id),
    );
    expect(known.length).toBeGreaterThan(20);
    for (const id of known) {
      for (const inputTokens of [5000, 100_000, 300_000]) {
        const tokens = { inputTokens, outputTokens: 700, cachedTokens: 2000, cacheWriteTokens: 1000 };
        const usage = { ...tokens, totalTokens: 0, reasoningTokens: 0 };
        const theirs = calcPrice(
          {
            input_tokens: inputTokens,
            output_tokens: 700,
            cache_read_tokens: 2000,
            cache_write_tokens: 1000,
          },
          id,
          { providerId },
        );
        const ours = costOf(usage, priceOf(`${prefix}:${id}`, undefined, inputTokens)!);
        expect({ id, cost: ours }).toEqual({ id, cost: expect.closeTo(theirs!.total_price, 9) });
      }
    }
  },
);

test.each([
  { id: "openai:gpt-6-luna", endpoint: "https://api.openai.com/v1" },
  { id: "anthropic:claude-haiku-5-5", endpoint: "https://api.anthropic.com" },
  { id: "openai:openai/gpt-oss-120b", endpoint: "https://api.groq.com/openai/v1" },
  {
    id: "amazon-bedrock:eu.anthropic.claude-sonnet-5",
    endpoint: "https://bedrock-runtime.eu-west-1.amazonaws.com",
  },
])("$id has a price and a window at $endpoint", ({ id, endpoint }) => {
  expect(priceOf(id, endpoint)?.input).toBeGreaterThan(0);
  expect(windowOf(id, endpoint)).toBeGreaterThan(100_000);
});

test.each([
  "http://127.0.0.1:8080/v1",
  "https://api.openai.com.example/v1",
  "https://api.groq.com/openai/v1",
])("a vendor's id at %s has the model's window and no price", (endpoint) => {
  expect(priceOf("openai:gpt-6-luna", endpoint)).toBeUndefined();
  expect(windowOf("openai:gpt-6-luna", endpoint)).toBe(1_050_000);
});

test.each(["openai:no-such-model", "local", "local:gpt-4o", "fallback(openai:gpt-6-luna)"])(
  "%s has no price and no window",
  (id) => expect([priceOf(id), windowOf(id)]).toEqual([undefined, undefined]),
);

test("an embedding model has a price for its input", () => {
  expect(priceOf("openai:text-embedding-3-small")).toMatchObject({ input: 0.02, output: 0 });
});

test("the table is under 30 KB", () => {
  expect(statSync(require.resolve("../../lib/models/price-table.generated")).size).toBeLessThan(30_000);
});
