import type { Delta, Json, Middleware, Pending, RunEvent } from "../index";
import {
  asJson,
  forBrowser,
  isObject,
  optionsOf,
  partialReader,
  secretsOf,
  type ActiveRun,
  type JsonObject,
  type PartialReader,
  type ReadOptions,
  type ResultCodec,
  type StreamSink,
} from "../internal";
import { failed, type DataPart, type LiveReply, type Part, type TextPart, type ToolPart } from "./reply";

/** A text with one of these rules may go back for repair, so it is held until it has passed. */
const TEXT_RULES = ["minLength", "maxLength", "pattern", "format", "enum"];
/** Each partial value is sent whole, so one is sent only when the reply has grown by this share. */
const PARTIAL_GROWTH = 1 / 16;

/** An approval that is asked for again has its call's id with a suffix. */
const callIdOf = (id: string): string => id.replace(/-again-\d+$/, "");

/** Turns what a run does into the parts of a reply. Answers come through the sink, which has no reasoning tags. */
export class Recorder implements StreamSink {
  readonly committed = false;
  readonly holdsGuarded = true;
  /** The outermost run, once it has begun. */
  run: ActiveRun | undefined;
  #reader: PartialReader | undefined;
  #typed = false;
  #value: Json = null;
  /** The characters of this step's answer so far, and how many there were at the last partial value. */
  #length = 0;
  #shownLength = 0;
  /** What the run waits for, as its events have it, with secrets hidden. */
  readonly #asked = new Map<string, Pending>();

  constructor(
    private readonly live: LiveReply,
    private readonly showsReasoning: boolean,
  ) {}

  /** It reads the run's value before a user's `event` hook can change that for the listeners. */
  readonly valueReader: Middleware = {
    outermost: true,
    event: (event, run) => {
      if (event.type === "runEnd")
        this.#value = (secretsOf(run).redactEvent(event) as typeof event).value ?? null;
      return event;
    },
  };

  /** Its `event` hook is synchronous, unlike a listener, so events and text stay in order. */
  readonly middleware: Middleware = {
    innermost: true,
    event: (event, run) => (this.#hear(event, run as ActiveRun), event),
    request: async (request, next, run) => {
      const { onDelta, purpose } = request;
      if (!this.showsReasoning || !onDelta || purpose || run.parent || !run.shared.live) return next(request);
      let streamed = false;
      const relay = (delta: Delta): void => {
        onDelta(delta);
        if (delta.type !== "thought" || delta.text === "") return;
        streamed = true;
        this.#write("reasoning", delta.text);
      };
      // Reasoning may hold a draft of an answer that is guarded.
      const reply = await next(run.guarded ? request : { ...request, onDelta: relay });
      if (reply.thought && !streamed && !run.guarded) this.#write("reasoning", reply.thought);
      return reply;
    },
  };

  begin({ outline }: ResultCodec, options: ReadOptions): void {
    this.#beginStep();
    this.#withdrawText();
    // Without the look-ups, which would put the program's own objects, whole, in the place of handles.
    const { form, schema } = outline;
    this.#typed = form !== "text";
    const hasRule = (schema.anyOf ?? [schema]).some((member) => TEXT_RULES.some((rule) => rule in member));
    // `returns` may have rules that no schema shows, such as Zod's `refine`.
    const held = !this.run!.shared.live || hasRule || optionsOf(this.run!).returns !== undefined;
    this.#reader = held ? undefined : partialReader({ form, schema }, options);
    this.#length = this.#shownLength = 0;
  }

  text(raw: string): void {
    const reader = this.#reader;
    const piece = reader?.push(raw);
    if (!reader || !piece) return;
    this.#length += piece.length;
    if (this.#typed && this.#length - this.#shownLength < this.#length * PARTIAL_GROWTH) return;
    this.#shownLength = this.#length;
    const snapshot = reader.snapshot();
    if (!snapshot) return;
    if (this.#typed) return this.show("result", "result", { value: asJson(snapshot.value), done: false });
    const whole = snapshot.value as string;
    if (whole.length === this.#length) return this.#write("text", piece);
    // A closing tag has shown that the text before it was reasoning.
    this.#withdrawText();
    this.#write("text", whole);
    this.#length = whole.length;
  }

  /** Shows what a pause waits for. `repeats` says whether a call's twin ran in a turn that was edited away. */
  wait(pending: Pending[], repeats: (name: string) => boolean): void {
    const isNew = ({ id }: Pending): boolean => this.#indexOfTool(id) < 0;
    // The AI SDK's client sends its answers once every call of the last step has one.
    if (pending.some(isNew)) this.#add({ type: "step" });
    const asked = pending.map((each) => this.#asked.get(each.id) ?? each);
    for (const each of asked) {
      if (each.type === "prompt") {
        const input = asJson({ message: each.message, schema: each.schema, sensitive: each.sensitive });
        const question = { id: each.id, name: "question", input: input as JsonObject };
        this.#putTool({ type: "tool", ...question, state: "waiting", asks: "answer" });
        continue;
      }
      const { id, name, args, detail, mayHaveRun } = each;
      const earlier = this.#toolOfCall(callIdOf(id));
      if (earlier && earlier.id !== id) this.#putTool(failed(earlier));
      if (detail || mayHaveRun || repeats(name)) {
        const notes = { toolCallId: id, detail, mayHaveRun: mayHaveRun || repeats(name) };
        this.show("approval", id, asJson(notes) as JsonObject);
      }
      this.#putTool({ type: "tool", id, name, input: args, state: "waiting", asks: "approval" });
    }
  }

  show(name: DataPart["name"], id: string, data: JsonObject): void {
    const at = this.#parts.findLastIndex(
      (part) => part.type === "data" && part.name === name && part.id === id,
    );
    this.live.apply({ at: at < 0 ? this.#parts.length : at, part: { type: "data", name, id, data } });
  }

  withdrawUnfinishedText(): void {
    if (this.unfinishedText !== "") this.#withdrawText();
  }

  /** What has been shown of a reply that the run has not recorded. */
  get unfinishedText(): string {
    return this.#step.some(({ type }) => type === "tool") ? "" : this.#shownText;
  }

  /** The answer of the newest step, as far as it has been shown. */
  get #shownText(): string {
    return this.#step.reduce((text, part) => (part.type === "text" ? text + part.text : text), "");
  }

  #hear(event: RunEvent, run: ActiveRun): void {
    // A tool that was stopped may still report its end.
    if (this.live.reply.status !== "running") return;
    switch (event.type) {
      case "runStart":
        if (!run.parent) (this.run = run.root).sinks.push(this);
        return;
      case "toolStart": {
        const { callId: id, name, args } = event;
        const known = this.#toolOfCall(id);
        const visible = run.conversation.tools.get(name)?.parts.visible && isObject(args);
        const input = visible ? (args as JsonObject) : undefined;
        return known ? undefined : this.#putTool({ type: "tool", id, name, state: "running", input });
      }
      case "toolEnd": {
        const part = this.#toolOfCall(event.callId);
        const tool = run.conversation.tools.get(event.name);
        // A call that ends the run has the error's own message as its result, and has no record of one.
        const ended = !event.isError || run.calls.get(event.callId)?.record.result;
        if (part?.state !== "running" || event.paused || !ended) return;
        const shown = tool?.parts.visible ? event.result : undefined;
        if (event.isError) return this.#putTool(failed(part, shown ?? "The tool failed."));
        const isText = typeof run.calls.get(event.callId)?.result?.json === "string";
        return this.#putTool({ ...part, state: "done", output: isText ? shown : shown && parsed(shown) });
      }
      case "progress": {
        const toolCallId = this.#toolOfCall(event.callId)?.id ?? event.callId;
        return this.show("progress", toolCallId, { toolCallId, toolName: event.name, data: event.data });
      }
      case "source":
        return this.#add({ type: "source", url: event.url, title: event.title });
      case "confirm":
      case "prompt":
        return void this.#asked.set(event.id, event);
      case "runEnd":
        if (!run.parent && !event.error) this.#answer(this.#value);
    }
  }

  /** Makes what was shown agree with the run's value, which middleware or a repair may have changed. */
  #answer(value: Json): void {
    const outline = this.run!.conversation.output?.outline;
    this.#beginStep();
    if (typeof value !== "string" || this.#typed) {
      if (outline?.form !== "text" || value !== null)
        this.show("result", "result", { value: forBrowser(value, outline).value, done: true });
      return;
    }
    const shown = this.#shownText;
    if (shown.trim() === value.trim()) return;
    if (!value.startsWith(shown)) this.#withdrawText();
    this.#write("text", value.slice(this.#shownText.length));
  }

  get #parts(): Part[] {
    return this.live.reply.parts;
  }

  get #step(): Part[] {
    return this.#parts.slice(this.#parts.findLastIndex(({ type }) => type === "step") + 1);
  }

  /** A step that called no tool is taken up again, since the new request takes the place of its own. */
  #beginStep(): void {
    const step = this.#step;
    if (step.length === this.#parts.length || step.some(({ type }) => type === "tool"))
      this.#add({ type: "step" });
  }

  #withdrawText(): void {
    if (this.#shownText !== "") this.live.apply({ keep: this.#parts.length - this.#step.length });
  }

  #add(part: Part): void {
    this.live.apply({ at: this.#parts.length, part });
  }

  #write(type: TextPart["type"], text: string): void {
    const at = this.#parts.length - 1;
    if (text !== "" && this.#parts[at]?.type === type) this.live.apply({ at, text });
    else if (text !== "") this.#add({ type, text });
  }

  #indexOfTool(id: string): number {
    return this.#parts.findLastIndex((part) => part.type === "tool" && part.id === id);
  }

  #toolOfCall(callId: string): ToolPart | undefined {
    return this.#parts.findLast(
      (part): part is ToolPart => part.type === "tool" && callIdOf(part.id) === callId,
    );
  }

  #putTool(part: ToolPart): void {
    const at = this.#indexOfTool(part.id);
    this.live.apply({ at: at < 0 ? this.#parts.length : at, part });
  }
}

/** A tool's result that is not a string reaches the model as JSON, unless a note stands in its place or before it. */
function parsed(result: string): Json {
  try {
    return JSON.parse(result) as Json;
  } catch {
    return result;
  }
}
