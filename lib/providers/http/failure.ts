import { messageOf } from "../../errors";
import { isObject, parseObject } from "../../models/calls";
import type { AttemptOutcome, Usage } from "../../models/model";

/**
 * What to do about a failure.
 * - `outage` and `rate`: wait and send the same request again.
 * - `mistake`: the model wrote something that the server could not use, so ask the model again.
 * - `quota`, `context`, `filter` and `rejected`: the same request would fail again.
 */
export type FailureKind = "outage" | "rate" | "mistake" | "quota" | "context" | "filter" | "rejected";

export type ResponseHeaders = NonNullable<AttemptOutcome["headers"]>;

interface FailureDetails {
  /** Given where we know it. Otherwise it is worked out from the other details. */
  kind?: FailureKind;
  status?: number;
  headers?: ResponseHeaders;
  /** The status that a gateway says it got from the server behind it. */
  innerStatus?: number;
  /** Every code and type in the error, the innermost first. */
  codes?: string[];
  retryAfterMs?: number;
  window?: number;
  /** What a reply cost that cannot be used. */
  usage?: Usage;
}

/** Only the start of a message is matched against patterns, since a server may quote a whole request. */
const MAX_MATCHED = 2000;
const MAX_NESTING = 8;

const SPENT_QUOTA =
  /insufficient.(quota|balance|credits)|credit.balance|spend_limit|usage.limit|billing_(error|hard|not)|exceeded_current_quota|PerDay|, limit: 0\b/i;
/** Gemini words its limit for one minute as OpenAI words a spent quota, but adds when to retry. */
const VAGUE_QUOTA = /exceeded your current quota/i;
const RATE_LIMIT = /rate.?limit|slow_down|throttl|too.many.requests|resource_exhausted/i;
/** One request has more tokens than the account may send in a minute, so no wait would let it through. */
const OVER_RATE = /request too large for/i;
const OVERFLOW = new RegExp(
  [
    "context.{0,20}(length|size|window|limit)",
    "(prompt|input) (is )?too long",
    "too many (input )?tokens",
    "input token count.{0,40}exceeds",
    "prompt token count.{0,40}exceeds",
    "maximum (prompt|allowed input) length",
    "reduce the length of the messages",
    "exceeded model token limit",
    "range of input length",
  ].join("|"),
  "i",
);
const WINDOW = new RegExp(
  [
    "> ([\\d,]+) maximum",
    "context limit: [\\d +]+> (\\d+)",
    "with (\\d+) maximum context",
    "(?:context|prompt|input) (?:length|size|window) (?:is only |is |of )?\\(?(\\d[\\d,]*)",
    "(?:tokens allowed \\(|the limit of |token limit: |while limit is |should be \\[1, )(\\d+)",
  ].join("|"),
  "i",
);
const BAD_IMAGE = /image_too_large|image exceeds|invalid_image|image_parse/i;
const FILTER =
  /content.?(filter|policy|management policy|exists risk)|ResponsibleAIPolicy|data_inspection_failed|(input|prompt) was flagged/i;
const MISTAKE =
  /tool_use_failed|json_validate_failed|output_parse_failed|malformed_function_call|error parsing tool call|failed to parse tool call|invalid sequence as part of ToolUse/i;
const OUTAGE =
  /overloaded|temporarily unavailable|server is busy|capacity.exceeded|timeout while downloading|model is (currently )?loading/i;
const LASTING = /invalid|bad.?request|authentication|permission|not_found|policy|unsupported|too_large/i;
export const TIMEOUT = /timed? ?out/i;

/** What a server said went wrong. Its message may quote a key or the conversation, so `explain` cleans it. */
export class Failure extends Error {
  #kind: FailureKind | undefined;

  constructor(
    message: string,
    readonly details: FailureDetails = {},
  ) {
    super(message);
  }

  /** From an error body, or an error inside a response or a stream, however deep a gateway has nested it. */
  static from(body: unknown, status?: number, headers?: ResponseHeaders): Failure {
    const details = { status, headers, codes: [] };
    const message = unwrap(body, details, 0);
    return new Failure(message, details);
  }

  get kind(): FailureKind {
    return (this.#kind ??= this.details.kind ?? kindOf(this));
  }

  get transient(): boolean {
    return this.kind === "outage" || this.kind === "rate";
  }

  /** The codes and the start of the message, for patterns to match. */
  get text(): string {
    return [...(this.details.codes ?? []), this.message.slice(0, MAX_MATCHED)].join(" ");
  }

  get status(): number | undefined {
    return this.details.status ?? this.details.innerStatus;
  }

  /** How long the server asked us to wait. */
  get retryAfterMs(): number | undefined {
    const { headers, retryAfterMs } = this.details;
    const after = headers?.get("retry-after") ?? "";
    const waits = [
      parseFloat(headers?.get("retry-after-ms") ?? ""),
      /^[\d.]+$/.test(after) ? parseFloat(after) * 1000 : Math.max(0, Date.parse(after) - Date.now()),
    ];
    return waits.find((wait) => wait >= 0) ?? retryAfterMs;
  }

  /** The model's context window, if the server named it. */
  get window(): number | undefined {
    const stated = WINDOW.exec(this.text)?.slice(1).find(Boolean);
    return this.details.window ?? (stated ? Number(stated.replaceAll(",", "")) : undefined);
  }
}

/** Gives the innermost message, and notes in `details` what each layer round it says. */
function unwrap(body: unknown, details: FailureDetails & { codes: string[] }, depth: number): string {
  const inner = (value: unknown): string => unwrap(value, details, depth + 1);
  if (depth > MAX_NESTING) return "";
  if (Array.isArray(body) && isObject(body[0])) return inner(body[0]);
  if (!isObject(body)) {
    const text = String(body ?? "");
    const nested = parseObject(text.replace(/^\s*\[([^]*)\]\s*$/, "$1"));
    return nested ? inner(nested) : text;
  }
  // Anthropic's `details` is an object, and Google's is a list.
  const extras = [body.details].flat().filter(isObject);
  const quotas = extras.flatMap((extra) => [extra.violations].flat().filter(isObject));
  const codes = [
    ...extras.map((extra) => extra.error_code),
    ...quotas.map((quota) => quota.quotaId),
    body.code,
    body.type,
    body.status,
  ];
  for (const code of codes.reverse()) {
    if (/^[45]\d\d$/.test(String(code))) details.innerStatus = Number(code);
    else if (typeof code === "string" && code !== "error") details.codes.unshift(code);
  }
  const delay = extras.find((extra) => extra.retryDelay)?.retryDelay;
  if (delay) details.retryAfterMs = parseFloat(String(delay)) * 1000 || undefined;
  if (typeof body.n_ctx === "number") details.window = body.n_ctx;

  const raw = isObject(body.metadata) ? body.metadata.raw : undefined;
  if (raw) return inner(raw);
  // Some servers put only a title in `error`, such as "Bad Request".
  if (typeof body.error === "string" && body.message) details.codes.unshift(body.error);
  else if (body.error && body.error !== true) return inner(body.error);
  if (isObject(body.base_resp) && body.base_resp.status_code) return inner(body.base_resp.status_msg);
  const said = body.message ?? body.detail ?? body.errors ?? body;
  if (typeof said === "string") return inner(said);
  return body.error === "" ? "" : JSON.stringify(said);
}

function kindOf(failure: Failure): FailureKind {
  const { text, details } = failure;
  const status = details.innerStatus ?? details.status;
  if (status === 402 || SPENT_QUOTA.test(text)) return "quota";
  if (VAGUE_QUOTA.test(text) && !/resource_exhausted|retry in/i.test(text)) return "quota";
  if (OVER_RATE.test(text)) return "context";
  if (status === 429 || details.status === 429 || RATE_LIMIT.test(text)) return "rate";
  if (BAD_IMAGE.test(text)) return "rejected";
  if (status === 413 || OVERFLOW.test(text)) return "context";
  if (MISTAKE.test(text)) return "mistake";
  if (FILTER.test(text)) return "filter";
  const advice = details.headers?.get("x-should-retry");
  if (advice === "true" || OUTAGE.test(text)) return "outage";
  // An error with no status came after a 200, so the server had found nothing wrong with the request.
  if (status === undefined) return LASTING.test(details.codes?.join() ?? "") ? "rejected" : "outage";
  return status === 408 || status === 409 || (status >= 500 && status !== 501) ? "outage" : "rejected";
}

/** Whether a response body or a stream's event is an error, in any server's layout. */
export function isErrorBody(body: Record<string, unknown>): boolean {
  if (body.error || body.type === "error" || body.object === "error") return true;
  // MiniMax puts this in every response, with the code 0 for a success.
  if (isObject(body.base_resp) && body.base_resp.status_code) return true;
  const isReply = body.type ?? body.choices ?? body.output ?? body.content;
  return !isReply && Boolean(body.message ?? body.detail ?? body.errors);
}

/** For a finish reason that is neither a success nor a token limit. */
export function badEnding(ending: unknown, usage: Usage): Failure {
  const reason = String(ending);
  let kind: FailureKind = "rejected";
  if (/malformed|unexpected_tool_call|schema_enforcement/i.test(reason)) kind = "mistake";
  else if (/context_window|model_length/i.test(reason)) kind = "context";
  else if (/error|resource|failed|deadline|timeout|abort/i.test(reason)) kind = "outage";
  return new Failure(`the reply ended with ${JSON.stringify(ending)}, so it cannot be used`, { kind, usage });
}

export function notAReply(message = "the response is not a model's reply", kind?: FailureKind): Failure {
  return new Failure(message, { codes: ["not_a_reply"], kind: kind ?? "rejected" });
}

export function brokenConnection(message: string, code = ""): Failure {
  return new Failure(message, { codes: [`connection ${code}`.trim()], kind: "outage" });
}

interface SdkError {
  status?: number;
  headers?: ResponseHeaders;
  error?: unknown;
  code?: unknown;
  cause?: unknown;
}

/** Whatever an SDK, the network or a reader threw, as a `Failure`. */
export function failureOf(error: unknown): Failure {
  if (error instanceof Failure) return error;
  const { status, headers, error: body } = (error ?? {}) as SdkError;
  if (status !== undefined || body) {
    const said = messageOf(error).replace(/^\d+ (status code \(no body\))?/, "");
    return Failure.from(body ?? said, status, typeof headers?.get === "function" ? headers : undefined);
  }
  let root = error as SdkError;
  for (let depth = 0; root?.cause && depth < MAX_NESTING; depth++) root = root.cause as SdkError;
  if (root instanceof Failure) return root;
  if (root === error && /^SyntaxError|^TypeError.*(Cannot |is not |undefined)/.test(String(error))) {
    // Reading tripped over a response of another shape, which the error's message may quote.
    return notAReply("the response is malformed");
  }
  // Beneath an SDK's timeout lies only the abort that enforced it.
  if (TIMEOUT.test(messageOf(error))) root = error as SdkError;
  const code = typeof root?.code === "string" ? root.code : "";
  return brokenConnection(messageOf(root) || code, code);
}
