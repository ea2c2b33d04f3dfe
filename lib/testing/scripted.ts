import timers from "node:timers/promises";
import {
  LlmethodError,
  type AssistantMessage,
  type Model,
  type ModelRequest,
  type Reply,
  type Usage,
} from "../index";
import { asJson, noUsage, refuse } from "../internal";

/** A reply spelt out. Every field may be left out. */
export interface ScriptedReply {
  /** The model's raw text. A list is streamed piece by piece. */
  text?: string | readonly string[];
  /** A result, written as the request asks for it: plain, as an object, or as `{ "result": … }`. */
  result?: unknown;
  /** `args` by name, or as the model's raw text. */
  calls?: readonly { name: string; args?: object | string; id?: string }[];
  thought?: string;
  finish?: Reply["finish"];
  usage?: Partial<Usage>;
}

/** A string is the model's raw text, and an Error is a failed request. */
export type Scripted = string | ScriptedReply | Error;

export type Responder = (request: ModelRequest, index: number) => Scripted | Promise<Scripted>;

export interface ScriptedModel extends Model {
  /** Every request so far. */
  readonly requests: ModelRequest[];
}

const FIELDS = ["text", "result", "calls", "thought", "finish", "usage"];
const DELTA_CHARS = 4;
/** Taken now, so that a stream goes on after a test has faked the clock. */
const nextTurn = timers.setImmediate;

const json = (value: unknown): string => JSON.stringify(asJson(value));

function resultText(result: unknown, { result: schema }: ModelRequest): string {
  if (!schema) return typeof result === "string" ? result : json(result ?? null);
  const wrapped = Object.keys(schema.properties ?? {}).join() === "result";
  const alreadySo = Object.keys(Object(result) as object).join() === "result";
  return json(wrapped && !alreadySo ? { result: result ?? null } : result);
}

function spell(given: Scripted, index: number): ScriptedReply {
  if (typeof given === "string") return { text: given };
  if (Object.prototype.toString.call(given) === "[object Error]") throw given;
  if (Object(given) === given && Object.keys(given).every((key) => FIELDS.includes(key)))
    return given as ScriptedReply;
  refuse(
    "scripted",
    `reply ${index + 1} must be text, an Error, or an object with any of ${FIELDS.join(", ")}. For a value, write { result: value }.`,
  );
}

/** A model that plays the given replies in order, or asks a function for each. */
export function scripted(script: readonly (Scripted | Responder)[] | Responder): ScriptedModel {
  if (!Array.isArray(script) && typeof script !== "function")
    refuse("scripted", "give a list of replies, or a function.");
  const requests: ModelRequest[] = [];
  const model: ScriptedModel = {
    id: "scripted",
    requests,
    async reply(request) {
      const index = requests.push(request) - 1;
      const next = typeof script === "function" ? script : script[index];
      if (next === undefined) {
        throw new LlmethodError(
          "model",
          `scripted: request ${index + 1} has no reply, as the script has only ${script.length}.`,
        );
      }
      const reply = spell(typeof next === "function" ? await next(request, index) : next, index);
      const { text = "result" in reply ? resultText(reply.result, request) : "", calls, thought } = reply;
      const message: AssistantMessage = {
        role: "assistant",
        content: typeof text === "string" ? text : text.join(""),
      };
      if (calls?.length) {
        message.calls = calls.map(({ name, args = {}, id }, place) => ({
          id: id ?? `call_${request.messages.length}_${place}`,
          name,
          arguments: typeof args === "string" ? args : json(args),
        }));
      }
      if (request.onDelta) {
        if (thought) request.onDelta({ type: "thought", text: thought });
        const pieces =
          typeof text === "string" ? (text.match(new RegExp(`.{1,${DELTA_CHARS}}`, "gsu")) ?? []) : text;
        for (const piece of pieces) {
          await nextTurn();
          request.signal?.throwIfAborted();
          request.onDelta({ type: "text", text: piece });
        }
      }
      const usage = { ...noUsage(), ...reply.usage };
      usage.totalTokens ||= usage.inputTokens + usage.outputTokens;
      return { message, finish: reply.finish ?? "stop", usage, thought };
    },
  };
  return model;
}
