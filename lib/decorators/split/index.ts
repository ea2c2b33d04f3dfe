// The `split` option. Each part of the text is a sub-agent of the call, so it is saved, pauses and resumes as one.
import { accepted } from "../../accepted";
import { detailsOf, LlmethodError, PausedError } from "../../errors";
import { memo } from "../../memo";
import { settingsOf } from "../../middleware/compact/options";
import { knownWindow, tokensOfText } from "../../middleware/size";
import { wholeEarlier } from "../../middleware/timeline";
import type { Layer } from "../../options/options";
import { optionsOf } from "../../options/resolve";
import { shiftQuotes } from "../../references/quotes";
import { CancelScope, SiblingFailed } from "../../run/cancel";
import { Controls, Pause, type ActiveRun, type Frame } from "../../run/context";
import { adoptModel, keepInbox } from "../../run/loop";
import { check } from "../../run/answer";
import type { Pending } from "../../people";
import { hasCalledTools } from "../../run/state";
import type { ResultCodec } from "../../schema/codec/codec";
import { resolve } from "../../schema/codec/shape";
import type { Signature } from "../../schema/signature";
import type { Json } from "../../schema/types";
import { launch, type Job } from "../../start";
import { cutText, type Range } from "./cut";
import { beginningWith, turnsWithin } from "./earlier";
import { joinLists, type PartList } from "./join";
import { reopenParts } from "./reopen";

/** The rest of the window is for the instructions, the other arguments and the list. */
const TEXT_SHARE = 0.5;
/** The most tokens of a chat's earlier turns that a part gets, as a share of its text's. */
const EARLIER_SHARE = 0.4;
const MAX_AT_ONCE = 8;
/** If a part this short is too long, the text is not the cause. */
const MIN_PART_CHARS = 500;

/** What `split` needs of the method. */
interface Splittable {
  signature: Signature;
  args: unknown[];
  result: ResultCodec;
  /** Whether it is offered a tool that may change something. */
  hasEffects(): Promise<boolean>;
  /** Asks the model in this run, with the whole text. */
  askWhole(): Promise<unknown>;
  /** The job of the same method with other arguments, whose model is held to `signature`. It does not split. */
  jobFor(args: unknown[], signature: Signature, layer: Layer): Job;
}

/** By `START-END`, the ranges that were too long and the most characters in each of their parts. */
type Cuts = Record<string, number>;
const MEMORY = "llmethod.split";
/** By part, how many of the messages from `run.send` it has been given. */
const HEARD = "llmethod.splitHeard";

export async function askInParts(run: ActiveRun, method: Splittable): Promise<unknown> {
  const { signature, args, result } = method;
  const source = optionsOf(run).split!;
  const place = signature.parameters.findIndex(({ name }) => name === source);
  const text = args[place];
  if (place < 0 || !(typeof text === "string" || text === undefined || text === null)) {
    const names = signature.parameters
      .filter((_, index) => typeof args[index] === "string")
      .map(({ name }) => name);
    const offer = names.length > 0 ? `Its string parameters are: ${names.join(", ")}.` : "It has none.";
    throw new LlmethodError(
      "setup",
      `"split" names "${source}", which is not a string parameter of this method. ${offer}`,
    );
  }
  if (!result.item)
    throw new LlmethodError("setup", '"split" joins lists, so the method must return an array.');
  if (!text) return method.askWhole();

  const splitter = new Splitter(run, method, place, text);
  const whole: Range = [0, text.length];
  if (!splitter.isCut(whole)) {
    try {
      return await method.askWhole();
    } catch (error) {
      // Items that were yielded cannot be taken back, and the parts would call the tools again.
      const begun = run.sinks.some((sink) => sink.committed) || hasCalledTools(run.liveState);
      if (begun || !splitter.cutAfter(error, whole)) throw error;
    }
  }
  // Two parts would both act on what is in their overlap.
  splitter.overlaps = !(await method.hasEffects());
  adoptModel(run);
  run.conversation.output = result;
  const toJson = (item: unknown): Json => accepted(result.item!.encode(item), "an item").json;
  // Parts overlap only if their tools change nothing, so an overlap may be read once more.
  const read = (ranges: Range[]): Promise<PartList[][]> => splitter.readEach(ranges);
  let items: unknown[];
  do {
    keepInbox(run);
    const [parts] = await read([whole]);
    const distinct = splitter.isSet || result.value.schema.uniqueItems === true;
    items = await joinLists(parts!, { text, source, distinct, toJson, read });
  } while (run.inbox.length > 0);
  return judged(run, method, splitter.isSet ? new Set(items) : items);
}

/** A part may hold no item at all, and a model that had to list some would make them up. */
const signatureOfParts = memo((signature: Signature): Signature => {
  const { minItems, ...result } = resolve(signature.result, signature.$defs);
  return minItems ? { ...signature, result } : signature;
});

/** Limits such as `@maxItems`, and `check`, apply to the joined list. No model wrote that, so none can repair it. */
async function judged(run: ActiveRun, { result, args }: Splittable, value: unknown): Promise<unknown> {
  const checks = (optionsOf(run).check ?? []).map((each) => (list: unknown) => each(list, ...args));
  const written = result.write(value);
  const verdict = written.ok ? await check(run, checks, value) : written;
  if (!verdict.ok) {
    const message = `the list that was joined from the parts of the text ${written.ok ? "fails the check" : "does not fit the declared type"} (see error.issues and error.value).`;
    throw new LlmethodError("invalid_output", message, { value, issues: verdict.issues });
  }
  // For a chat, which keeps the call as one turn.
  const { liveState: state } = run;
  if (state.messages.at(-1)?.role !== "user")
    state.messages.push({ role: "user", content: JSON.stringify(run.conversation.args!.json) });
  for (const content of state.inbox ?? []) state.messages.push({ role: "user", content });
  delete state.inbox;
  delete state.memory[HEARD];
  state.messages.push({ role: "assistant", content: written.value as string });
  run.conversation.answered = true;
  run.askAgain = false;
  return value;
}

class Splitter {
  overlaps = true;
  /** What the parts that have been read have shown. */
  isSet = false;
  #cancel!: CancelScope;
  readonly #pending: Pending[] = [];
  readonly #failures: unknown[] = [];

  constructor(
    private readonly run: ActiveRun,
    private readonly method: Splittable,
    private readonly place: number,
    private readonly text: string,
  ) {
    const { atTokens = Infinity } = settingsOf(optionsOf(run));
    const { liveState: state, askAgain } = run;
    if (!reopenParts(run, optionsOf(run).split!)) delete state.memory[MEMORY];
    // A resumed run keeps its parts, whatever the window is by now.
    if (!state.memory[MEMORY] && (askAgain || state.messages.length === 0) && text.length > MIN_PART_CHARS) {
      const maxChars = this.#charsIn(Math.min(knownWindow(run.model) * TEXT_SHARE, atTokens), [
        0,
        text.length,
      ]);
      if (text.length > maxChars) this.#cut([0, text.length], maxChars);
    }
  }

  get #cuts(): Cuts {
    return (this.run.liveState.memory[MEMORY] ?? {}) as Cuts;
  }

  isCut(range: Range): boolean {
    return range.join("-") in this.#cuts;
  }

  /** Cuts a range if it was too long for the window, or its list too long for one reply. */
  cutAfter(error: unknown, range: Range): boolean {
    const length = range[1] - range[0];
    if (!(error instanceof LlmethodError) || this.run.shared.ownErrors.has(error)) return false;
    if (!["context", "truncated"].includes(error.code) || length < 2 * MIN_PART_CHARS) return false;
    this.#cut(range, Math.min(length * 0.6, this.#charsIn((error.window ?? Infinity) * TEXT_SHARE, range)));
    return true;
  }

  /** For each range, the lists of its parts in order. */
  async readEach(ranges: Range[]): Promise<PartList[][]> {
    this.#cancel = new CancelScope().follow(this.run.cancel);
    const lists = new Map<string, unknown[]>();
    const waiting = ranges.flatMap((range) => this.#partsOf(range));
    const reading = new Set<Promise<void>>();
    while (reading.size > 0 || (waiting.length > 0 && !this.#cancel.stopped)) {
      if (waiting.length === 0 || reading.size === MAX_AT_ONCE || this.#cancel.stopped) {
        await Promise.race(reading);
        continue;
      }
      const range = waiting.shift()!;
      const read: Promise<void> = this.#read(range).then((items) => {
        reading.delete(read);
        if (items) lists.set(range.join(), items);
        else if (this.isCut(range)) waiting.unshift(...this.#partsOf(range));
      });
      reading.add(read);
    }
    this.#cancel.end();
    this.run.cancel.check();
    if (this.#failures.length > 0) throw this.#failures[0];
    if (this.#pending.length > 0) throw new Pause(this.#pending);
    return ranges.map((whole) =>
      this.#partsOf(whole)
        .map((range) => ({ range, items: lists.get(range.join())! }))
        .sort((a, b) => a.range[0] - b.range[0]),
    );
  }

  #charsIn(tokens: number, [start, end]: Range): number {
    return (tokens * (end - start)) / tokensOfText(JSON.stringify(this.text.slice(start, end)));
  }

  #cut(range: Range, maxChars: number): void {
    const chars = Math.max(MIN_PART_CHARS, Math.floor(maxChars));
    this.run.liveState.memory[MEMORY] = { ...this.#cuts, [range.join("-")]: chars };
  }

  #partsOf(range: Range): Range[] {
    if (!this.isCut(range)) return [range];
    const parts = cutText(this.text, range, this.#cuts[range.join("-")]!, this.overlaps);
    return parts.flatMap((part) => this.#partsOf(part));
  }

  /** Undefined if the part failed, paused or was cut. A part that had finished before a resume needs no request. */
  async #read(range: Range): Promise<unknown[] | undefined> {
    const { run, method } = this;
    const key = `part-${range.join("-")}`;
    const call: Frame["call"] = { id: `${run.id}-${key}`, name: key, record: run.record(key) };
    const frame: Frame = { run, cancel: this.#cancel, open: true, call, delegate: () => true };
    // What is left out here belongs to the whole call, or reaches a nested run by itself.
    const { chat, check, use, store, model, apiKey, baseURL, split, timeoutMs, signal, ...layer } =
      optionsOf(run);
    const text = this.text.slice(...range);
    const earlier = turnsWithin(wholeEarlier(run), tokensOfText(text) * EARLIER_SHARE);
    const job = method.jobFor(method.args.with(this.place, text), signatureOfParts(method.signature), {
      ...layer,
      ...(earlier.length > 0 && { use: [beginningWith(earlier)] }),
    });
    const controls = new Controls();
    const { inbox, memory } = run.liveState;
    if (inbox) {
      const heard = (memory[HEARD] ??= {}) as Record<string, number>;
      controls.inbox.push(...inbox.slice(call.record.child ? (heard[key] ?? 0) : 0));
      heard[key] = inbox.length;
    }
    try {
      const list = (await launch({ job, frame }, controls)) as Iterable<unknown>;
      shiftQuotes(list, split!, range[0]);
      this.isSet = list instanceof Set;
      return [...list];
    } catch (error) {
      if (error instanceof PausedError && call.pending) this.#pending.push(...call.pending);
      else if (!this.#cancel.stopped && !hasCalledTools(call.record.child!) && this.cutAfter(error, range))
        delete run.liveState.slots[key];
      else {
        this.#failures.push(this.#describe(error, range));
        this.#cancel.stop(new SiblingFailed());
      }
      return undefined;
    } finally {
      frame.open = false;
    }
  }

  #describe(error: unknown, [start, end]: Range): unknown {
    if (!(error instanceof LlmethodError) || this.run.shared.ownErrors.has(error)) return error;
    const problem = error.message.replace(`${this.run.method}: `, "");
    return new LlmethodError(error.code, `in the part from character ${start} to ${end}, ${problem}`, {
      ...detailsOf(error),
      cause: error,
    });
  }
}
