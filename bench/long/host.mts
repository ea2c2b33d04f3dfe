// A Chat Completions host in this process. It counts tokens with OpenAI's o200k tokenizer, refuses a request that is
// past its window, and prices the input as a prompt cache would.
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { createHash } from "node:crypto";
import { billOf } from "../../test/support/servers/prompt-cache.js";

export interface Body {
  messages: {
    role: string;
    content: unknown;
    tool_calls?: { function: { name: string; arguments: string } }[];
  }[];
  tools?: { function: { name: string } }[];
  response_format?: unknown;
}

export type Answer = string | { name: string; args: object };

/** A model that no table knows, so that each library must learn or be told its window. */
export const CONNECTION = { model: "bench", baseURL: "http://bench.test/v1", apiKey: "bench" };

const MIN_CACHED_TOKENS = 1024;
const TOKENS_PER_MESSAGE = 4;

const counted = new Map<string, { hash: string; tokens: number }>();

function measure(text: string): { hash: string; tokens: number } {
  if (!counted.has(text))
    counted.set(text, {
      hash: createHash("sha256").update(text).digest("base64"),
      tokens: countTokens(text) + TOKENS_PER_MESSAGE,
    });
  return counted.get(text)!;
}

export function textOf({ content, tool_calls: calls = [] }: Body["messages"][number]): string {
  const text = Array.isArray(content) ? content.map((part) => part.text).join("") : String(content ?? "");
  return text + calls.map((call) => call.function.name + call.function.arguments).join("");
}

export class Host {
  requests = 0;
  /** The tokens of the largest request that was accepted. */
  largest = 0;
  readonly input = { total: 0, read: 0, written: 0 };
  readonly #cached = new Set<string>();

  constructor(
    private readonly window: number,
    private readonly answer: (body: Body) => Answer,
  ) {}

  /** In tokens of plain input. */
  get bill(): number {
    return Math.round(billOf(this.input));
  }

  readonly fetch = async (_url: unknown, init?: RequestInit): Promise<Response> => {
    const body = (await new Response(init!.body).json()) as Body;
    this.requests++;
    const settings = JSON.stringify([body.tools ?? [], body.response_format ?? {}]);
    const prefixes: { hash: string; tokens: number }[] = [];
    for (const part of [settings, ...body.messages.map(textOf)].map(measure)) {
      const { hash = "", tokens = 0 } = prefixes.at(-1) ?? {};
      const joined = createHash("sha256").update(hash + part.hash);
      prefixes.push({ hash: joined.digest("base64"), tokens: tokens + part.tokens });
    }
    const total = prefixes.at(-1)!.tokens;
    if (total > this.window) {
      const message = `This model's maximum context length is ${this.window} tokens. However, your messages resulted in ${total} tokens.`;
      return Response.json({ error: { message, code: "context_length_exceeded" } }, { status: 400 });
    }

    // The longest run of whole messages that an earlier request began with is read, and the rest is written.
    const cacheable = prefixes.filter(({ tokens }) => tokens >= MIN_CACHED_TOKENS);
    const read = cacheable.findLast(({ hash }) => this.#cached.has(hash))?.tokens ?? 0;
    for (const { hash } of cacheable) this.#cached.add(hash);
    this.largest = Math.max(this.largest, total);
    this.input.total += total;
    this.input.read += read;
    if (cacheable.length > 0) this.input.written += total - read;

    const answer = this.answer(body);
    const call = typeof answer === "object" && {
      id: `call_${this.requests}`,
      type: "function",
      function: { name: answer.name, arguments: JSON.stringify(answer.args) },
    };
    const message = {
      role: "assistant",
      ...(call ? { content: null, tool_calls: [call] } : { content: answer }),
    };
    return Response.json({
      id: `reply_${this.requests}`,
      model: CONNECTION.model,
      choices: [{ index: 0, message, finish_reason: call ? "tool_calls" : "stop" }],
      usage: { prompt_tokens: total, completion_tokens: 10, total_tokens: total + 10 },
    });
  };
}

const WORDS = (
  "the of and to in a is that for on with as was by order customer delivery invoice warehouse refund shipment " +
  "payment delayed received confirmed cancelled Tuesday Rotterdam pallet 17 204 3,950 9:45 B-12 reconciliation, supplier. approved."
).split(" ");

/** Text of about four characters a token. It is the same for the same seed. */
export function prose(seed: number, chars: number): string {
  let text = "";
  for (let state = seed + 1; text.length < chars;) {
    state = (Math.imul(state, 1_103_515_245) + 12_345) >>> 0;
    text += `${WORDS[(state >>> 16) % WORDS.length]} `;
  }
  return text.slice(0, chars);
}

/** What the host answers to any library's request for a summary: about 400 tokens. */
export const summaryFor = (host: Host): string => prose(-host.requests - 2, 2_000);
