import type { Failure } from "./failure";

interface QuirkRule {
  /** Matches "API BASE-URL MODEL" where we know of the quirk in advance. */
  known?: RegExp;
  /** Any other server teaches it by a rejection that matches `said`, of a request body that matches `sent`. */
  said?: RegExp;
  sent?: RegExp;
  /** It is often one schema that a server cannot take, so this is learned for that schema alone. */
  perSchema?: true;
}

const OPENAI = String.raw`^openai\S+ https://([a-z]+\.)?api\.openai\.com[/ ]`;
/** Azure also serves open models, whose servers behave as other compatible ones do. */
const AZURE = String.raw`^openai\S+ https://[^/ ]+\.azure\.com\S* (?!.*(deepseek|llama|mistral|phi|grok|kimi|qwen|oss))`;
const CLAUDE = String.raw`^anthropic https://(api\.anthropic\.com|bedrock-[^/ ]+|[^/ ]*aiplatform\.googleapis\.com|[^/ ]+\.azure\.com)[/ ]`;
const anyOf = (...patterns: string[]): RegExp => new RegExp(patterns.join("|"), "i");

/**
 * The ways in which servers differ, each named for what we do about it. A rejection teaches the first quirk that
 * fits it, so the narrower patterns come first.
 */
const QUIRKS = {
  // The API

  /** Newer OpenAI models take tools only on the Responses API, on Azure and behind gateways too. */
  "use-responses": { said: /v1\/responses|responses api/i, sent: /"messages":/ },
  "max-completion-tokens": {
    known: anyOf(OPENAI),
    said: /use.{0,3}max_completion_tokens/i,
    sent: /"max_tokens":/,
  },
  "no-stream-options": { said: /stream_options/, sent: /"stream_options":/ },
  /** A 400 with no body means that the request is too long. */
  "empty-400-is-overflow": { known: /api\.cerebras\.ai/ },

  // Prompt caching

  /** From GPT-5.6 on, separate requests share only a prefix that ends at a marked part. */
  "cache-breakpoints": {
    known: new RegExp(`(${OPENAI}|${AZURE}).*\\bgpt-(5\\.[6-9]|[6-9]|\\d\\d+\\.)`, "i"),
  },
  /** Claude behind OpenRouter caches only what is marked in Anthropic's way. */
  "cache-control": { known: /^openai-chat https:\/\/openrouter\.ai\S* anthropic\// },
  "no-cache-marks": { said: /prompt_cache|cache_control/, sent: /"(prompt_cache_\w+|cache_control)":/ },

  // The history

  /** Each assistant message needs the field, even one that another model wrote (DeepSeek, Kimi). */
  "reasoning-content": {
    known: /api\.deepseek\.com/,
    said: /reasoning_content.*(passed back|missing)|missing.*reasoning_content/i,
    sent: /"tool_calls":/,
  },
  /** The server sends its reasoning, but does not take it back (Cerebras, Groq). */
  "no-reasoning-replay": {
    said: /(messages|assistant).*\breasoning(_content|_details)?\b|\breasoning_(content|details)\b/is,
    sent: /"role":"assistant".*"reasoning(_content|_details)?":["[]/,
  },
  /** A call needs a signature. Google documents a value for calls that Gemini did not write. */
  "call-signatures": {
    known: /^openai-chat https:\/\/generativelanguage\.googleapis\.com/,
    said: /thought_signature/,
    sent: /"tool_calls":/,
  },
  "nine-character-ids": {
    known: /api\.mistral\.ai/,
    said: /call id.*length (of )?9/is,
    sent: /"tool_calls":/,
  },
  /** Other servers get their ids back as they were, since some encode meaning in them. */
  "plain-ids": {
    known: anyOf(OPENAI, AZURE),
    said: /(tool_calls.{1,6}id|tool_call_id|tool_?use.?id).*(too long|length|pattern)/is,
    sent: /"tool_calls":/,
  },
  /** A message that only calls tools has "" as its content, not null (Workers AI). */
  "no-null-content": {
    known: /api\.cloudflare\.com/,
    said: /content.*(null|nil\b|none|required|valid string)/is,
    sent: /"content":null/,
  },
  /** The system prompt goes at the start of the first user message (Gemma). */
  "no-system-role": {
    said: /system (role|message|prompt)s? (is |are )?not (supported|allowed)|not support.{0,3}system|developer instruction is not enabled/i,
    sent: /"role":"system"/,
  },
  /** The user speaks first, roles alternate, and the assistant speaks after tool results (Mistral, Bedrock). */
  "alternating-roles": {
    known: /api\.mistral\.ai/,
    said: /must alternate|unexpected role|successive user|must (start with a user|use the .user. role)/i,
    sent: /"role":/,
  },
  /** A request without tools has its earlier calls and results as plain text (Bedrock behind a gateway). */
  "calls-need-tools": {
    said: /toolConfig field must be defined|without .tools=. param/i,
    sent: /"(tool_calls|tool_use|function_call)"/,
  },
  /** A tool's attachment that is not a PNG, JPEG, GIF, WebP or PDF is replaced by a note. */
  "common-media-only": {
    known: anyOf(OPENAI, AZURE, CLAUDE),
    said: /media.type|mime.?type|unsupported image|image.format/i,
    sent: /base64/,
  },

  // `toolChoice` and `reasoning`

  /** A call is asked for in words. Claude models that always think refuse to be forced. */
  "no-forced-tool": {
    known: /claude-((opus|sonnet)-5[-.][5-9]|fable-5[-.][1-9])/,
    said: /tool_choice|tool choice/i,
    sent: /"tool_choice":(?!"none"|\{"type":"none")/,
  },
  /** Even `none` is asked for in words. */
  "no-tool-choice": {
    said: /tool_choice|tool choice/i,
    sent: /"tool_choice":/,
  },
  "reasoning-object": { known: /^openai-chat https:\/\/openrouter\.ai/ },
  /** `thinking.type` turns reasoning on and off. */
  "thinking-switch": { known: /^openai-chat https:\/\/api\.(deepseek\.com|z\.ai)/ },
  /** Any effort but `none` is sent as `high`. */
  "high-effort-only": { known: /api\.mistral\.ai/ },
  /** Claude models before 4.6 take a number of tokens, and no effort. */
  "thinking-budget": {
    known: /claude-(3|(opus|sonnet|haiku)-4-([015]\b|20))/,
    said: /adaptive|effort/i,
    sent: /"thinking":\{"type":"adaptive"/,
  },
  /** OpenAI shows summaries only to verified organisations. */
  "no-reasoning-summary": { said: /reasoning.summar/i, sent: /"summary":"auto"/ },
  /** The model cannot stop reasoning, so `none` is sent as `low`. */
  "always-reasons": {
    known: /claude-((opus|sonnet)-5-[5-9]|fable)/,
    said: /reasoning|effort|thinking|.none. is not supported/i,
    sent: /effort":"none"|"thinking":\{"type":"disabled"/,
  },
  /** The model cannot reason, so the option is left out. */
  "no-reasoning": {
    said: /^(?!.*v1\/responses).*(reasoning.?effort|(support|parameter|argument|field).{0,30}\b(reasoning|thinking)\b)/is,
    sent: /effort":"|"thinking":\{"type"/,
  },

  // Schemas

  /**
   * The server shows the result's schema to the model, and enforces it without ruling out tool calls. Any other
   * may use a grammar that the model never sees and that suppresses every call.
   */
  "schema-with-tools": { known: anyOf(OPENAI, AZURE, CLAUDE) },
  "no-strict": {
    said: /strict|schema|grammar|\.parameters/i,
    sent: /"strict":true|"output_config":\{"format"/,
    perSchema: true,
  },
  "no-strict-field": { said: /\bstrict\b/, sent: /"strict":false\}/ },
  /** The result's schema is only described. */
  "no-format": {
    said: /response_format|text\.format|output_config|schema|grammar|structured output/i,
    sent: /"json_schema"/,
    perSchema: true,
  },
} satisfies Record<string, QuirkRule>;

export type Quirk = keyof typeof QUIRKS;

const RULES = Object.entries(QUIRKS) as [Quirk, QuirkRule][];

export function knownQuirks(server: string): Quirk[] {
  return RULES.filter(([, { known }]) => known?.test(server)).map(([name]) => name);
}

export function isPerSchema(quirk: Quirk): boolean {
  return "perSchema" in QUIRKS[quirk];
}

/** The quirks that would explain why a server turned this body down, the likeliest first. */
export function quirksBehind(failure: Failure, body: string): Quirk[] {
  // llama.cpp and Ollama report a chat template's complaint as a 500. A real outage must not loosen a schema.
  const rejected = failure.kind === "rejected";
  if (!rejected && failure.status !== 500) return [];
  const { text } = failure;
  return RULES.filter(
    ([, { said, sent, perSchema }]) => (rejected || !perSchema) && said?.test(text) && sent?.test(body),
  ).map(([name]) => name);
}
