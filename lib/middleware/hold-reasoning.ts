// Some chat templates end the prompt with `<think>`, so that the reply is reasoning up to a lone `</think>`. Unless
// its server parses that, nothing marks the reasoning until it is over, and a stream would show it as the answer.
import type { Delta, Reply } from "../models/model";
import type { Middleware, Request } from "../run/middleware";
import { ReasoningFilter } from "../schema/reply/reasoning";

/** Signs that a model which has not been heard yet does this. A false alarm only delays one reply. */
const REASONING_MODEL =
  /\br1\b|qwq|think|reasoning|qwen3\.\d|glm-(?:4\.[7-9]|5)|minimax-m|nemotron|exaone-deep/i;
const REASONING_START = /^\s*(?:(?:Okay|Alright|Hmm+|The user|We need to)\b|嗯)/;
const OTHER_MODEL = /\b(?:gpt-\d|claude|gemini|gemma)/i;

const MAX_REMEMBERED = 1000;

/** Whether a model's reasoning ends in a lone closing tag, as its replies in this process have shown. */
const endsInLoneTag = new Map<string, boolean>();

/** The settings count, since they turn a hybrid model's thinking on and off. */
function keyOf({ model, reasoning, providerOptions }: Request): string {
  return JSON.stringify([model.id, model.endpoint, reasoning, providerOptions]);
}

function remember(request: Request, verdict: boolean): void {
  const key = keyOf(request);
  // One reply without the tag does not clear a model that has written it, but nor is the model held for ever.
  if (!verdict && endsInLoneTag.get(key)) return void endsInLoneTag.delete(key);
  if (endsInLoneTag.size >= MAX_REMEMBERED) endsInLoneTag.clear();
  endsInLoneTag.set(key, verdict);
}

/** `start` is the first text of the reply. */
function mayBeReasoning(request: Request, start: string): boolean {
  if (request.result && /^\s*(?:[{[]|```)/.test(start)) return false;
  // What remains of gpt-oss's opening tag when a server drops its special tokens.
  if (/^analysis(?:$|[A-Z])/.test(start)) return true;
  const { id } = request.model;
  const guess = REASONING_MODEL.test(id) || (REASONING_START.test(start) && !OTHER_MODEL.test(id));
  return endsInLoneTag.get(keyOf(request)) ?? guess;
}

/** One reply on its way to `onDelta`. Held text is passed on in one piece with the tag that ends it. */
class ReasoningHold {
  readonly #filter = new ReasoningFilter();
  #held = "";
  /** Undefined until the reply has text other than white space. */
  #isHolding: boolean | undefined;

  constructor(private readonly request: Request) {}

  get metLoneTag(): boolean {
    return this.#filter.restarts > 0;
  }

  pass(delta: Delta): void {
    if (delta.type !== "text") {
      // A server that sends thoughts has parsed the reasoning out of the text.
      this.#isHolding ??= false;
      return this.request.onDelta!(delta);
    }
    if (!this.metLoneTag) this.#filter.push(delta.text);
    this.#held += delta.text;
    if (this.#isHolding === undefined && /\S/.test(delta.text))
      this.#isHolding = mayBeReasoning(this.request, this.#held);
    const isMarked = this.metLoneTag || this.#filter.hasOpened;
    if (this.#isHolding === false || isMarked) this.release();
    // An empty delta shows nothing, but lets the run stop the stream by throwing.
    else this.request.onDelta!({ type: "text", text: "" });
  }

  release(): void {
    const text = this.#held;
    this.#held = "";
    if (text) this.request.onDelta!({ type: "text", text });
  }
}

/** Holds streamed text back for as long as it may be reasoning. */
export const holdReasoning: Middleware = {
  request: (request, next) => (request.onDelta ? withHold(request, next) : next(request)),
};

async function withHold(request: Request, next: (request: Request) => Promise<Reply>): Promise<Reply> {
  let hold = new ReasoningHold(request);
  const onDelta = (delta: Delta): void => {
    hold.pass(delta);
    if (delta.type === "restart") hold = new ReasoningHold(request);
  };
  const reply = await next({ ...request, onDelta });
  const isPlainAnswer = reply.finish === "stop" && !request.result && !reply.message.calls;
  if (hold.metLoneTag || isPlainAnswer) remember(request, hold.metLoneTag);
  // What was cut off may be reasoning alone.
  if (reply.finish === "stop") hold.release();
  return reply;
}
