import { LlmethodError, messageOf } from "../../errors";
import type { Model, ModelRequest } from "../../models/model";
import { DIAGNOSES, errorFor, redact } from "../http/explain";
import { Failure, failureOf, notAReply, type ResponseHeaders } from "../http/failure";
import { credentialsOf } from "./config";
import type { AiSdkIdentity } from "./types";

/** The fields of the AI SDK's `APICallError`. An error in a stream has some of them, or is a plain body. */
interface SdkError {
  name?: string;
  statusCode?: number;
  responseHeaders?: Record<string, string>;
  responseBody?: string;
}

/** A package throws these before it sends anything. */
const MISUSE =
  /^AI_(LoadAPIKey|LoadSetting|UnsupportedFunctionality|InvalidArgument|InvalidPrompt|NoSuchModel)Error$/;
/** The messages of these quote the whole response. */
const UNREADABLE = /^AI_(JSONParse|TypeValidation)Error$/;
const KEY_LIKE = /(?<![\w+/=-])(?=[\w+/=-]*\d)[\w+/=-]{12,}/g;
const WRONG_KEY = "Check the credentials that its provider was made with, and that they may use this model.";

export function headersOf(headers: Record<string, string> = {}): ResponseHeaders {
  return { get: (name) => headers[name.toLowerCase()] };
}

/** Whatever a provider package threw, in the form that the retry loop takes. */
export function translate(error: unknown, id: string): Error {
  const { name = "", statusCode = 0, responseHeaders, responseBody } = Object(error) as SdkError;
  if (MISUSE.test(name)) return new LlmethodError("setup", `${id}: ${messageOf(error).slice(0, 400)}`);
  if (statusCode >= 300)
    return Failure.from(responseBody || messageOf(error), statusCode, headersOf(responseHeaders));
  return UNREADABLE.test(name) || responseBody ? notAReply("the response is malformed") : failureOf(error);
}

/** For a stream's `error` part. A status in it is not that of the HTTP response, which was a success. */
export function streamFailure(error: unknown): Failure {
  const { name = "", statusCode, value } = Object(error) as SdkError & { value?: unknown };
  // A package that does not expect an error frame reports it as a `value` of the wrong shape.
  const body = UNREADABLE.test(name) ? (value ?? "the stream is malformed") : error;
  const failure = Failure.from(name && body === error ? messageOf(error) : body);
  const kind = Failure.from(failure.message, statusCode ?? failure.status).kind;
  return new Failure(failure.message, { kind, codes: failure.details.codes });
}

/** The error that the caller sees. It quotes neither the key nor the conversation. */
export function explain(
  failure: Failure,
  source: AiSdkIdentity,
  { id, endpoint }: Pick<Model, "id" | "endpoint">,
  request: ModelRequest,
): LlmethodError {
  const denied =
    failure.kind === "rejected" &&
    (failure.status === 401 || failure.status === 403 || /api key not valid/i.test(failure.text));
  const secrets = [
    // The last word of each header, which leaves out a scheme such as "Bearer".
    ...Object.values(credentialsOf(source) ?? {}).map((value) => value.split(" ").at(-1)),
    // We do not know every key, and AWS quotes the signed request, with its session token, when it denies one.
    ...((denied && failure.text.match(KEY_LIKE)) || []),
  ];
  return errorFor(
    failure,
    `${id} at ${endpoint}`,
    denied ? ["rejected the API key", WRONG_KEY] : DIAGNOSES[failure.kind],
    (text) => redact(text, secrets, request),
  );
}
