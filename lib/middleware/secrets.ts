import { detailsOf, LlmethodError, ToolError } from "../errors";
import { memoMessage } from "../memo";
import type { Message, ModelRequest } from "../models/model";
import type { RunEvent } from "../events";
import type { Middleware, RunContext } from "../run/middleware";
import type { State } from "../run/state";
import { asJson } from "../schema/json";
import { withOrdersOf } from "../schema/key-order";
import type { Json } from "../schema/types";

export const HIDDEN = "[hidden]";
const MEMORY = "llmethod.secrets";
/** A message may quote only the start of a long secret. This much of one is enough to be hidden. */
const TELLING_CHARS = 16;
/** A shorter secret is hidden only as a whole word: "b[hidden]nk" would give it away, and damage the text. */
const SHORT_SECRET = 4;
/** The fields of an event that may quote a secret. */
const QUOTING_FIELDS = [
  "args",
  "messages",
  "message",
  "system",
  "text",
  "result",
  "issues",
  "value",
  "error",
  "data",
  "detail",
];

/** A text as it is written inside a JSON string. */
export const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);

/** The secrets in a stored conversation, and the tools that gave them. */
type StoredSecrets = { texts: string[]; tools: string[] };

/** Values that must stay out of events, debug output, error messages, caches and recordings. */
export class Secrets {
  texts: string[] = [];
  /** The runs and tools whose whole result is hidden, since a boolean, say, has no text to search for. */
  readonly wholly = new Set<string>();
  /** The texts that may be another conversation's secrets, and so are never noted in a state. */
  readonly borrowed = new Set<string>();

  /** The texts as they were given, and in that order. */
  readonly #given = new Set<string>();
  #inMessage = this.#finder();

  get any(): boolean {
    return this.texts.length > 0 || this.wholly.size > 0;
  }

  /** Hides each string and number in `value`, and returns them. */
  add(value: unknown): string[] {
    if (typeof value === "object" && value !== null)
      return Object.values(value).flatMap((part) => this.add(part));
    if ((typeof value !== "string" && typeof value !== "number") || value === "") return [];
    const text = String(value);
    this.#given.add(text);
    for (const form of [text, inJson(text)]) this.borrowed.delete(form);
    // Inside a call's arguments it appears escaped. The longest goes first, as one may contain another.
    const forms = new Set([...this.texts, text, inJson(text)]);
    if (forms.size > this.texts.length) {
      this.texts = [...forms].sort((a, b) => b.length - a.length);
      this.#inMessage = this.#finder();
    }
    return [text];
  }

  /**
   * The texts that are in this request, in an order that does not depend on what they are, since a recording numbers
   * them. Each message is searched only once.
   */
  foundIn({ system, messages }: ModelRequest): string[] {
    const found = new Set(this.textsIn(system));
    for (const message of messages) for (const text of this.#inMessage(message)) found.add(text);
    const given = [...this.#given].filter((text) => found.has(text) || found.has(inJson(text)));
    return [...new Set([...given, ...found])];
  }

  #finder(): (message: Message) => string[] {
    return memoMessage((message) => this.textsIn(message));
  }

  textsIn(data: unknown): string[] {
    const json = JSON.stringify(data);
    return this.texts.filter((text) => json.includes(inJson(text)));
  }

  redact(text: string): string {
    const hidden = this.texts.reduce(hideIn, text);
    const plain = withPlainEscapes(hidden);
    return plain !== hidden && this.textsIn(plain).length > 0 ? this.texts.reduce(hideIn, plain) : hidden;
  }

  redactEvent(event: RunEvent): RunEvent {
    const replacer = (key: string, value: unknown): unknown => {
      if (typeof value === "number") return this.texts.includes(String(value)) ? HIDDEN : value;
      if (typeof value === "string") return key === "role" || key === "code" ? value : this.redact(value);
      const message = value as Message | null;
      return message?.role === "tool" && this.wholly.has(message.name)
        ? { ...message, content: HIDDEN, media: undefined }
        : value;
    };
    const copy = { ...event } as Record<string, unknown>;
    for (const key of QUOTING_FIELDS)
      if (copy[key] !== undefined)
        copy[key] = withOrdersOf(copy[key], JSON.parse(JSON.stringify(copy[key], replacer)));
    if (event.type === "runEnd" && "value" in event && this.wholly.has(event.runId)) copy.value = HIDDEN;
    if (event.type === "toolEnd" && !event.isError && this.wholly.has(event.name)) copy.result = HIDDEN;
    return copy as RunEvent;
  }
}

/** JSON has several ways to write a character, such as `\u0026` for `&`. This gives the way of `JSON.stringify`. */
export function withPlainEscapes(text: string): string {
  return text.replace(/(?:\\(?:u[\da-fA-F]{4}|["\\/bfnrt]))+/g, (escapes) =>
    inJson(JSON.parse(`"${escapes}"`) as string),
  );
}

/** The pieces of a text between the places that have the secret. */
export function splitAtSecret(text: string, secret: string): string[] {
  if (secret.length >= SHORT_SECRET) return text.split(secret);
  const literal = secret.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  // In JSON, the letter of an escape such as \n is not part of the next word.
  const before = /^\w/.test(secret) ? String.raw`(?<![a-zA-Z\d](?<!\\[nrt]))` : "";
  const after = /\w$/.test(secret) ? String.raw`(?![a-zA-Z\d])` : "";
  return text.split(new RegExp(before + literal + after));
}

/** Hides the secret in a text, also where only the start of a long one is quoted. */
export function hideIn(text: string, secret: string): string {
  if (secret.length <= TELLING_CHARS) return splitAtSecret(text, secret).join(HIDDEN);
  const start = secret.slice(0, TELLING_CHARS);
  let result = "";
  let from = 0;
  for (let at = text.indexOf(start); at >= 0; at = text.indexOf(start, from)) {
    let length = start.length;
    while (length < secret.length && text[at + length] === secret[length]) length++;
    result += text.slice(from, at) + HIDDEN;
    from = at + length;
  }
  return result + text.slice(from);
}

type SecretsRun = Pick<RunContext, "shared" | "liveState">;

/** By `RunContext.shared`. Runs that have met no secret have no entry. */
const byTree = new WeakMap<object, Secrets>();
const restored = new WeakSet<StoredSecrets>();
const NONE = new Secrets();

/** The secrets that a state says are in its conversation. */
export const secretsIn = ({ memory }: State): StoredSecrets | undefined =>
  memory[MEMORY] as StoredSecrets | undefined;

/** The secrets of a run and of all the runs round it and inside it, those of their saved states included. */
export function secretsOf(run: SecretsRun): Omit<Secrets, "add"> {
  const stored = secretsIn(run.liveState);
  if (stored && !restored.has(stored)) {
    restored.add(stored);
    hide(run, stored);
  }
  return byTree.get(run.shared) ?? NONE;
}

/** From now on, hides these texts and the results of these tools. */
export function hide(
  { shared }: Pick<SecretsRun, "shared">,
  { texts, tools = [] }: { texts: Json; tools?: string[] },
): string[] {
  const secrets = byTree.get(shared) ?? new Secrets();
  byTree.set(shared, secrets);
  for (const name of tools) secrets.wholly.add(name);
  const added = secrets.add(texts);
  // A secret could be split between two deltas, where nothing would find it.
  if (secrets.any) shared.live = false;
  return added;
}

/** Hides texts that may be another conversation's secrets. See `Secrets.borrowed`. */
export function borrowSecrets(run: SecretsRun, texts: string[]): void {
  const own = secretsOf(run).texts;
  hide(run, { texts: texts.filter((text) => !own.includes(text)) });
  const { texts: all, borrowed } = secretsOf(run);
  for (const text of all) if (!own.includes(text)) borrowed.add(text);
}

/** Hides these secrets, and notes in the run's state that its conversation holds them. */
export function rememberSecrets(
  run: SecretsRun,
  { texts, tools = [] }: { texts: string[]; tools?: string[] },
): void {
  const before = secretsIn(run.liveState) ?? { texts: [], tools: [] };
  run.liveState.memory[MEMORY] = {
    texts: [...new Set([...before.texts, ...texts])],
    tools: [...new Set([...before.tools, ...tools])],
  };
  hide(run, { texts, tools });
}

/** Hides a person's answer, which is the value of `run`. */
export function hideAnswer(run: RunContext, answer: Json): void {
  const tools = run.asTool === undefined ? [] : [run.asTool];
  const texts = hide(run, { texts: answer, tools });
  secretsOf(run).wholly.add(run.id);
  // Only an answer that goes straight to the model is part of the stored conversation.
  if (run.asTool !== undefined) for (const each of run.lineage) rememberSecrets(each, { texts, tools });
}

/** Keeps secrets out of the run's events and errors, and tells the model which of them a request holds. */
export const secrets: Middleware = {
  run: (args, next, run) =>
    next(args).catch((error: unknown) => {
      const known = secretsOf(run);
      const ours =
        error instanceof LlmethodError && error.code !== "paused" && !run.shared.ownErrors.has(error);
      if (!ours || !known.any) throw error;
      throw new LlmethodError(error.code, known.redact(error.message), {
        ...detailsOf(error),
        cause: loggable(error.cause, known),
      });
    }),

  request(request, next, run) {
    const known = secretsOf(run);
    if (!known.any) return next(request);
    const texts = known.foundIn(request);
    // An answer such as `true` has no text but that of its tool's result.
    for (const message of request.messages)
      if (message.role === "tool" && known.wholly.has(message.name) && !message.isError)
        texts.push(message.content);
    return next({ ...request, secrets: [...new Set(texts)] });
  },

  /** A tool may pass on an answer that it asked for. Later turns and resumptions must then know of it too. */
  tool: (call, next, run) =>
    next(call).then(
      (value) => (rememberThoseIn(value, run), value),
      (error: unknown) => {
        if (error instanceof ToolError) rememberThoseIn(error.message, run);
        throw error;
      },
    ),

  event(event, run) {
    const known = secretsOf(run);
    return known.any ? known.redactEvent(event) : event;
  },
};

function rememberThoseIn(result: unknown, run: RunContext): void {
  const known = secretsOf(run);
  const found = known.any ? known.textsIn(asJson(result ?? null)) : [];
  const texts = found.filter((text) => !known.borrowed.has(text));
  if (texts.length > 0) rememberSecrets(run, { texts });
}

/** Logging an error prints its cause, which may hold a secret. The program can still read the cause itself. */
function loggable(cause: unknown, known: Pick<Secrets, "redact">): unknown {
  if (typeof cause !== "object" || cause === null)
    return typeof cause === "string" ? known.redact(cause) : cause;
  const value = (): string => known.redact((cause as Error).stack ?? HIDDEN);
  const hidden = Reflect.defineProperty(cause, Symbol.for("nodejs.util.inspect.custom"), {
    value,
    configurable: true,
  });
  return hidden ? cause : value();
}
