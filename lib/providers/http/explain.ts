import { LlmethodError, type ErrorCode } from "../../errors";
import { callsOf } from "../../models/calls";
import type { ModelRequest } from "../../models/model";
import { readEnv, type Access, type ModelConfig } from "./access";
import { TIMEOUT, type Failure, type FailureKind } from "./failure";

interface ErrorContext extends ModelConfig {
  access: Access;
  request?: ModelRequest;
}

const MAX_QUOTE = 400;
/** A run of this many characters that is also in the conversation counts as an echo of it. */
const ECHO = 12;
const SETTINGS = /\b(temperature|max_(?:completion_|output_)?tokens)\b/;

const CODES: Partial<Record<FailureKind, ErrorCode>> = { context: "context", filter: "refused" };

/** The error for a failure at one of our own models: it names the model, the cause and the fix. */
export function explain(failure: Failure, context: ErrorContext): LlmethodError {
  const { vendor, id, access, options, request } = context;
  const subject = `${vendor.name}${id ? `:${id}` : ""} at ${access.baseURL}`;
  const headers = [...Object.values(options.headers ?? {}), readEnv(vendor.variables.headers)].join("\n");
  // The last word of each value, which leaves out a scheme such as "Bearer".
  const secrets = [access.apiKey, ...headers.split("\n").map((line) => line.trim().split(/[: ]/).at(-1))];
  return errorFor(failure, subject, diagnose(failure, context), (text) => redact(text, secrets, request));
}

/** The SDK's own error is not kept as the cause: it holds the whole response, which may quote the request. */
export function errorFor(
  failure: Failure,
  subject: string,
  [problem, fix]: Diagnosis,
  clean: (text: string) => string,
): LlmethodError {
  const { status, kind, transient, retryAfterMs, details } = failure;
  const title = /<title>([^<]{1,200})</i.exec(failure.message)?.[1];
  const said = clean(
    isPage(failure) ? `an HTML page${title ? ` titled "${title.trim()}"` : ""}` : failure.message,
  );
  const evidence = [status && `HTTP ${status}`, said.replace(/\.$/, "")].filter(Boolean).join(": ");
  const cause = Object.assign(new Error(said), {
    code: details.codes?.[0] && clean(details.codes[0]),
    requestId: details.headers?.get("x-request-id") ?? details.headers?.get("request-id") ?? undefined,
  });
  return new LlmethodError(CODES[kind] ?? "model", `${subject} ${problem} (${evidence}). ${fix}`, {
    status,
    transient,
    retryAfterMs,
    window: kind === "context" ? failure.window : undefined,
    cause,
    ...(details.usage && { usage: details.usage }),
  });
}

const isPage = (failure: Failure): boolean => /^\s*</.test(failure.message);

type Diagnosis = [problem: string, fix: string];

const LATER = "Try again later, or name a second model with fallback().";

/** What can be said of each kind of failure without knowing the server. */
export const DIAGNOSES: Record<FailureKind, Diagnosis> = {
  outage: ["failed", LATER],
  rate: ["is limiting the rate of requests", LATER],
  quota: ["has no credit or quota left for this key", "Check the account's billing and limits."],
  context: [
    "cannot fit the request in its context",
    "Shorten the arguments, examples, chat or tool results, or use a model with a larger context. " +
      "A method that returns a list can take a long text in parts, with the option split.",
  ],
  filter: ["refused the request with a content filter", "Reword the request, or use another model."],
  mistake: [
    "kept writing replies that cannot be used",
    "Simplify the tools or the result, or use a stronger model.",
  ],
  rejected: ["gave no usable reply", "Change what the server objects to, or use another model."],
};

function diagnose(failure: Failure, { vendor, access, options, request }: ErrorContext): Diagnosis {
  const { status, kind, transient, text: said } = failure;
  const code = failure.details.codes?.[0] ?? "";
  const checkURL = `Check baseURL, which usually looks like ${vendor.baseURL}.`;
  if (code.startsWith("connection")) {
    if (TIMEOUT.test(said)) return ["did not answer in time", LATER];
    if (/cert/i.test(said))
      return ["has a certificate that is not trusted", "Name its issuer in NODE_EXTRA_CA_CERTS."];
    return [
      "could not be reached, or broke off",
      "Check that the server is running and that baseURL is right.",
    ];
  }
  if (isPage(failure) || code === "not_a_reply")
    return ["did not answer as a model server does", transient ? LATER : checkURL];
  if (status && status < 400) return ["redirects elsewhere", "Set baseURL to the address that it moved to."];
  if (status === 401 || /invalid.api.key|api key not valid/i.test(said)) {
    const variable = vendor.variables.keys[0];
    if (access.apiKey)
      return ["rejected the API key", `Check apiKey${access.trusted ? ` or ${variable}` : ""}.`];
    if (options.apiKey !== undefined) return ["needs an API key", "None was sent, because apiKey is blank."];
    const rule = `${variable} is sent only to the vendor and to ${vendor.variables.baseURL}`;
    return ["needs an API key", `Pass apiKey together with baseURL: ${rule}.`];
  }
  if (kind !== "rejected") return DIAGNOSES[kind];
  if (status === 403) return ["denied access", "Check that the key may use this model."];
  if (/\btools\b.{0,80}(array too long|maximum (length|number))/i.test(said)) {
    return ["does not take this many tools", "Offer fewer, or turn toolSearch on."];
  }
  if (/v1\/responses|responses api/i.test(said) && status === 400) {
    return ["needs the Responses API for this", 'Use openai(id, { api: "responses" }).'];
  }
  if (/not support tools|--jinja|enable-auto-tool-choice/i.test(said)) {
    return [
      "does not take tools",
      "Turn tool calling on in the server, or wrap the model in promptedTools().",
    ];
  }
  if (
    /model/i.test(said) &&
    (status === 404 || /not.found|not exist|invalid model|unknown model/i.test(said))
  ) {
    return [
      "is not a model that the server knows",
      `Name one as "${vendor.name}:ID"; listModels() gives the ids.`,
    ];
  }
  if (status === 404 || status === 405) return ["has no such API", checkURL];
  const extras = Object.keys(request?.providerOptions?.[vendor.name] ?? {});
  const extra = extras.find((name) => said.split(/\W+/).includes(name));
  if (extra)
    return [`does not take ${extra} as given`, `Change or remove providerOptions.${vendor.name}.${extra}.`];
  const setting = SETTINGS.exec(said)?.[1];
  if (setting === "temperature") return ["does not take this temperature", "Leave that option out."];
  if (setting?.startsWith("max_"))
    return ["does not take this token limit", "Set maxTokens to one that it allows."];
  return DIAGNOSES.rejected;
}

/** Servers quote keys and requests in their errors, and errors end up in logs. */
export function redact(message: string, secrets: (string | undefined)[], request?: ModelRequest): string {
  let text = message;
  for (const secret of secrets) if (secret && secret.length >= 6) text = text.replaceAll(secret, "[hidden]");
  text = text
    .slice(0, MAX_QUOTE)
    .replace(/\bsk-[\w*.-]{4,}|(?<=Bearer )[\w*.=+/-]{8,}/g, "[hidden]")
    // Validation errors from Python servers end with the offending input.
    .replace(/(['"]input['"]:|input_value=).*/s, "$1 …")
    .replace(/\p{Cc}+/gu, " ");
  const spoken = (request?.messages ?? []).flatMap((item) => [
    item.content,
    ...callsOf(item).map((call) => call.arguments),
  ]);
  const conversation = [request?.system, ...spoken].join("\0");
  const shown = text.split("");
  for (let start = 0; start + ECHO <= text.length; start++) {
    if (conversation.includes(text.slice(start, start + ECHO))) shown.fill("…", start, start + ECHO);
  }
  text = shown.join("").replace(/…+/g, "…");
  // What is too short to be caught that way is still recognisable between quotes.
  return text.replace(/(?<=["'`])[^"'`\\]{4,}(?=\\?["'`])/g, (quoted) =>
    spoken.some((part) => part === quoted || part.includes(`:"${quoted}"`)) ? "…" : quoted,
  );
}
