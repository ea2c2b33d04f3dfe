import { LlmethodError, messageOf } from "../../errors";
import { Failure } from "./api";
import type { ModelRequest } from "../../models/model";
import { readEnv, type Access } from "./access";
import type { Recipe } from "./hosted";

interface Scene extends Recipe {
  access: Access;
  request?: ModelRequest;
}

interface SdkError {
  status?: number;
  error?: unknown;
  code?: unknown;
  requestID?: string | null;
  cause?: unknown;
}

const MAX_QUOTE = 400;
/** A run of this many characters that is also in the conversation counts as an echo of it. */
const ECHO = 12;
const OVERLONG = /context.{0,20}(length|size|window)|prompt is too long|too many tokens|input is too long/i;
const TIMEOUT = /timed? ?out/i;
const SETTINGS = /\b(temperature|max_(?:completion_|output_)?tokens)\b/;

/** Whatever an SDK, the network or a reader threw, as a `Failure`. */
export function failureOf(error: unknown): Failure {
  if (error instanceof Failure) return error;
  const { status, error: body, requestID } = (error ?? {}) as SdkError;
  if (status !== undefined || body) {
    const failure = Failure.from(body ?? messageOf(error).replace(/^\d+ /, ""), status);
    Object.assign(failure.details, {
      requestId: requestID ?? undefined,
      beforeReply: status ? true : undefined,
    });
    return failure;
  }
  let root = error as SdkError;
  for (let depth = 0; root?.cause && depth < 8; depth++) root = root.cause as SdkError;
  if (root === error && /^SyntaxError|^TypeError.*(Cannot |is not |undefined)/.test(String(error))) {
    // Reading tripped over a response of another shape, which the error's message may quote.
    return new Failure("the response is malformed", { code: "not_a_reply", transient: false });
  }
  // Beneath an SDK's timeout lies only the abort that enforced it.
  if (TIMEOUT.test(messageOf(error))) root = error as SdkError;
  const code = typeof root?.code === "string" ? root.code : undefined;
  return new Failure(messageOf(root) || (code ?? ""), {
    code: `connection ${code ?? ""}`.trim(),
    transient: true,
  });
}

/** The SDK's own error is not kept as the cause: it holds the whole response, which may quote the request. */
export function explain(failure: Failure, scene: Scene): LlmethodError {
  const { status, code, requestId } = failure.details;
  const page = /^\s*</.test(failure.message);
  const title = /<title>([^<]{1,200})</i.exec(failure.message)?.[1];
  const said = redact(
    page ? `an HTML page${title ? ` titled "${title.trim()}"` : ""}` : failure.message,
    scene,
  );
  const transient = failure.details.transient ?? isTransient(failure);
  const [problem, fix] = diagnose(failure, scene, page, transient);
  const subject = `${scene.vendor.name}${scene.id ? `:${scene.id}` : ""} at ${scene.access.baseURL}`;
  const evidence = [status && `HTTP ${status}`, said.replace(/\.$/, "")].filter(Boolean).join(": ");
  const cause = Object.assign(new Error(said), { code: code && redact(code, scene), requestId });
  return new LlmethodError("model", `${subject} ${problem} (${evidence}). ${fix}`, {
    status,
    transient,
    cause,
  });
}

function isTransient({ message, details: { status, code = "" } }: Failure): boolean {
  if (OVERLONG.test(`${code} ${message}`) && status !== 429) return false;
  if (status === undefined) return !/invalid|authentication|permission|not_found|policy|billing/.test(code);
  return status === 408 || status === 409 || status === 429 || status >= 500;
}

function diagnose(failure: Failure, scene: Scene, page: boolean, transient: boolean): [string, string] {
  const { status, code = "" } = failure.details;
  const { vendor, access, request } = scene;
  const said = `${code} ${failure.message.slice(0, 2000)}`;
  const later = "Try again later, or name a second model with fallback().";
  const checkURL = `Check baseURL, which usually looks like ${vendor.baseURL}.`;
  if (code.startsWith("connection")) {
    if (TIMEOUT.test(said)) return ["did not answer in time", later];
    if (/cert/i.test(said))
      return ["has a certificate that is not trusted", "Name its issuer in NODE_EXTRA_CA_CERTS."];
    return [
      "could not be reached, or broke off",
      "Check that the server is running and that baseURL is right.",
    ];
  }
  if (page || code === "not_a_reply")
    return ["did not answer as a model server does", transient ? later : checkURL];
  if (status && status < 400) return ["redirects elsewhere", "Set baseURL to the address that it moved to."];
  if (status === 401 || /invalid.api.key|api key not valid/i.test(said)) {
    const variable = vendor.variables.keys[0];
    if (access.apiKey)
      return ["rejected the API key", `Check apiKey${access.trusted ? ` or ${variable}` : ""}.`];
    const rule = `${variable} is sent only to the vendor and to ${vendor.variables.baseURL}`;
    return ["needs an API key", `Pass apiKey together with baseURL: ${rule}.`];
  }
  if (status === 403) return ["denied access", "Check that the key may use this model."];
  if (status === 402 || /insufficient_quota|credit balance/i.test(said)) {
    return ["has no credit left for this key", "Check the account's billing."];
  }
  if (status === 429) return ["is limiting the rate of requests", later];
  if (status === 413 || OVERLONG.test(said)) {
    const fix =
      "Shorten the arguments, examples, chat or tool results, or use a model with a larger context.";
    return ["cannot fit the request in its context", fix];
  }
  if (transient) return ["failed", later];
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
  return ["gave no usable reply", "Change what the server objects to, or use another model."];
}

/** Servers quote keys and requests in their errors, and errors end up in logs. */
function redact(message: string, { vendor, access, options, request }: Scene): string {
  let text = message;
  const headers = [...Object.values(options.headers ?? {}), readEnv(vendor.variables.headers)].join("\n");
  // The last word of each value, which leaves out a scheme such as "Bearer".
  const secrets = [access.apiKey, ...headers.split("\n").map((line) => line.trim().split(/[: ]/).at(-1))];
  for (const secret of secrets) if (secret && secret.length >= 6) text = text.replaceAll(secret, "[hidden]");
  text = text
    .slice(0, MAX_QUOTE)
    .replace(/\bsk-[\w*.-]{4,}|(?<=Bearer )[\w*.=+/-]{8,}/g, "[hidden]")
    // Validation errors from Python servers end with the offending input.
    .replace(/(['"]input['"]:|input_value=).*/s, "$1 …")
    .replace(/\p{Cc}+/gu, " ");
  const spoken = (request?.messages ?? []).flatMap((item) => [
    item.content,
    ...(item.role === "assistant" ? (item.calls ?? []).map((call) => call.arguments) : []),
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
