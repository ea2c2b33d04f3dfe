import { compiled } from "../decorators/compiled";
import { toolsOf } from "../decorators/tools";
import { refuse } from "../errors";
import type { Message } from "../models/model";
import type { RunEvent } from "../events";
import type { ContextQuery, ContextSource } from "../options/options";
import { accepted } from "../accepted";
import type { Tool } from "../tool/tool";
import { copyJson } from "../schema/json";
import { ordersIn } from "../schema/key-order";
import type { Json } from "../schema/types";
import { lend } from "../views/view";
import { Example, FEWSHOT_VERSION, outcomeOf, withMedia } from "./example";
import type { StoredCall, StoredExample, StoredFewShot } from "./example";
import {
  checkArgumentCount,
  memberOf,
  positional,
  type ArgsOf,
  type MethodName,
  type ValueOf,
} from "./methods";
import { examplesIn, observed } from "./record";
import { runTool } from "./run-tool";
import { highest, valuesAsText, wordIndex } from "../word-index";
import { embeddingIndex, type Embed, type SimilarityIndex } from "./similar";
import { readStored } from "./stored";

/** The example being written. */
interface Draft extends Omit<StoredExample, "result"> {
  calls: StoredCall[][];
  /** Between `beginToolCalls` and `endToolCalls`. */
  group?: StoredCall[];
  running: number;
}

const stepName = (step: string, name: string): string => `FewShot.${step}(${JSON.stringify(name)})`;

/** Worked examples for the `@llm` methods of a class. Pass it as `context`. */
export class FewShot<T extends object> implements ContextSource {
  readonly #target: T;
  #examples: Example[] = [];
  #draft: Draft | undefined;
  #nearest: { k: number; embed: Embed | undefined } | undefined;
  /** The first `#sorted` examples, by method. */
  readonly #byMethod = new Map<string, { examples: Example[]; index?: SimilarityIndex }>();
  #sorted = 0;

  /** `instance` may be a `withOptions` view, whose options then apply to `toolCall` and `record`. */
  constructor(instance: T) {
    if (Object(instance) !== instance)
      refuse("new FewShot", "pass the instance whose methods the examples are of.");
    this.#target = instance;
  }

  /** Loads what `toJSON` gave, parsed or as text, and checks it against today's signatures. */
  static from<T extends object>(instance: T, json: unknown, { embed }: { embed?: Embed } = {}): FewShot<T> {
    const { nearest, examples } = readStored(json);
    const shots = new FewShot(instance);
    shots.#add(examples, (index) => `FewShot.from: example ${index + 1} (${examples[index]!.method})`);
    if (nearest?.by === "embedding" && !embed) {
      refuse("FewShot.from", "these examples are chosen by embedding. Pass { embed } as the third argument.");
    }
    return nearest ? shots.nearest(nearest.k, { embed }) : shots;
  }

  /** How many examples there are. */
  get size(): number {
    return this.#examples.length;
  }

  /** Every example, as the model reads it. */
  get messages(): Message[] {
    this.#idle("FewShot.messages");
    return this.#examples.flatMap((example) => example.messages);
  }

  /** Adds a whole example that calls no tools. */
  example<K extends MethodName<T>>(name: K, args: ArgsOf<T, K>, value: ValueOf<T, K>): this {
    const place = stepName("example", name);
    return this.#close(this.#open(name, args, place), value, place);
  }

  /** Begins an example. */
  llmCall<K extends MethodName<T>>(name: K, ...args: ArgsOf<T, K>): this {
    this.#draft = this.#open(name, args, stepName("llmCall", name));
    return this;
  }

  /** Begins a group of calls, which the model makes in one reply. */
  beginToolCalls(): this {
    this.#settled("FewShot.beginToolCalls()").group = [];
    return this;
  }

  /** Really runs the tool. Resolves to its value, or to undefined if it threw a `ToolError` or was denied. */
  async toolCall<K extends MethodName<T>>(
    name: K,
    ...args: ArgsOf<T, K>
  ): Promise<ValueOf<T, K> | undefined> {
    const place = stepName("toolCall", name);
    const { tool, call, draft } = this.#prepare(name, args, place);
    // The call is listed before it runs, so that concurrent calls keep their order.
    const group = this.#join(draft, call);
    draft.running++;
    try {
      const { heard, value } = await runTool(this.#target, tool, call.args, place);
      Object.assign(call, outcomeOf(tool, heard));
      return value as ValueOf<T, K> | undefined;
    } catch (error) {
      group.splice(group.indexOf(call), 1);
      throw error;
    } finally {
      draft.running--;
    }
  }

  /** Adds a call with the given result, and runs nothing. */
  toolResult<K extends MethodName<T>>(name: K, args: ArgsOf<T, K>, value: ValueOf<T, K>): this {
    const place = stepName("toolResult", name);
    const { tool, call, draft } = this.#prepare(name, args, place);
    const { json, media } = accepted(tool.result.encode(value), `${place}: the result`);
    this.#join(draft, { ...call, result: json, ...withMedia(media) });
    return this;
  }

  endToolCalls(): this {
    const place = "FewShot.endToolCalls()";
    const draft = this.#current(place);
    if (!draft.group) refuse(place, "no group is open. Call beginToolCalls first.");
    if (draft.running > 0) refuse(place, "a toolCall is still running. Await it first.");
    if (draft.group.length === 0) refuse(place, "the group is empty. Add a toolCall or toolResult to it.");
    draft.calls.push(draft.group);
    draft.group = undefined;
    return this;
  }

  /** Ends the example with the right answer. */
  llmReturn<K extends MethodName<T>>(name: K, value: ValueOf<T, K>): this {
    const place = stepName("llmReturn", name);
    const draft = this.#settled(place);
    if (draft.method !== name) refuse(place, `the open example is of "${draft.method}".`);
    return this.#close(draft, value, place);
  }

  /** Adds an example for each `@llm` call that `work` completes on the instance that it is given. */
  async record<R>(work: (instance: T) => R): Promise<Awaited<R>> {
    const place = "FewShot.record";
    this.#idle(place);
    const events: RunEvent[] = [];
    const value = await lend(observed(this.#target, events), work);
    const examples = examplesIn(this.#target, events);
    if (examples.length === 0) {
      refuse(
        place,
        "no @llm call was completed. Call one on the instance that your function is given, and await its result or read its stream to the end.",
      );
    }
    this.#add(examples, () => place);
    return value;
  }

  /**
   * The same examples, of which each call gets the `k` whose arguments are most like its own, the closest last.
   * Likeness is by words in common, or by `embed`.
   */
  nearest(k: number, { embed }: { embed?: Embed } = {}): FewShot<T> {
    this.#idle("FewShot.nearest");
    if (!Number.isInteger(k) || k < 1)
      refuse("FewShot.nearest", `k must be a whole number of at least 1, and not ${k}.`);
    const chooser = new FewShot(this.#target);
    chooser.#examples = this.#examples;
    chooser.#nearest = { k, embed };
    return chooser;
  }

  /** For the run loop: the examples for one call. */
  async select({ name, input, result, tenant }: ContextQuery): Promise<Message[]> {
    this.#idle("FewShot as context");
    this.#sort();
    const { examples = [], index } = this.#byMethod.get(name) ?? {};
    if (!index) return examples.flatMap((example) => example.messagesFor(result));
    const scores = await index.scores(valuesAsText(JSON.parse(input.content) as Json), tenant);
    const messagesAt = (at: number): readonly Message[] => examples[at]!.messagesFor(result);
    return highest(scores, this.#nearest!.k, (at) => messagesAt(at).length > 0)
      .reverse()
      .flatMap(messagesAt);
  }

  toJSON(): StoredFewShot {
    this.#idle("FewShot.toJSON");
    const nearest = this.#nearest;
    return copyJson({
      version: FEWSHOT_VERSION,
      nearest: nearest && { k: nearest.k, by: nearest.embed ? "embedding" : "words" },
      examples: this.#examples.map(({ stored }) => ({ ...stored, order: ordersIn(stored) })),
    });
  }

  #sort(): void {
    const embed = this.#nearest?.embed;
    for (const example of this.#examples.slice(this.#sorted)) {
      const { method, args } = example.stored;
      let own = this.#byMethod.get(method);
      if (!own) {
        own = { examples: [], index: this.#nearest && (embed ? embeddingIndex(embed) : wordIndex()) };
        this.#byMethod.set(method, own);
      }
      own.examples.push(example);
      own.index?.add(valuesAsText(args));
    }
    this.#sorted = this.#examples.length;
  }

  /** All of them, or none. */
  #add(examples: StoredExample[], placeOf: (index: number) => string): void {
    const made = examples.map(
      (each, index) => new Example(this.#target, each, this.size + index, placeOf(index)),
    );
    for (const example of made) this.#examples.push(example);
  }

  #idle(place: string): void {
    if (!this.#draft) return;
    const fix = this.#draft.group
      ? "Its group of calls needs endToolCalls, and then it needs llmReturn."
      : "End it with llmReturn.";
    refuse(place, `the example of "${this.#draft.method}" is still open. ${fix}`);
  }

  #current(place: string): Draft {
    return this.#draft ?? refuse(place, "no example is open. Begin one with llmCall.");
  }

  /** The open example, between one reply and the next. */
  #settled(place: string): Draft {
    const draft = this.#current(place);
    if (draft.group) refuse(place, "a group of calls is still open. Close it with endToolCalls.");
    if (draft.running > 0) refuse(place, "a toolCall is still running. Await it first.");
    return draft;
  }

  #open(method: string, args: unknown[], place: string): Draft {
    this.#idle(place);
    const { callArguments } = compiled(memberOf(this.#target, method, "llm", place).signature);
    const { json, media } = accepted(
      callArguments.encode(this.#spread(method, "llm", args, place)),
      `${place}: the arguments`,
    );
    return { method, args: json, ...withMedia(media), calls: [], running: 0 };
  }

  #close({ calls, group, running, ...call }: Draft, value: unknown, place: string): this {
    const { reply } = compiled(memberOf(this.#target, call.method, "llm", place).signature);
    const result = accepted(reply.value.encode(value), `${place}: the result`).json;
    // A lone call that failed has left its group empty.
    const rounds = calls.filter((each) => each.length > 0);
    this.#add([{ ...call, ...(rounds.length > 0 && { calls: rounds }), result }], () => place);
    this.#draft = undefined;
    return this;
  }

  #prepare(name: string, args: unknown[], place: string): { tool: Tool; call: StoredCall; draft: Draft } {
    const spread = this.#spread(name, "tool", args, place);
    const draft = this.#current(place);
    if (draft.method === name) refuse(place, "a method is never offered to itself as a tool.");
    const tool = toolsOf(this.#target).get(name)!;
    const { json } = accepted(tool.parts.arguments.encode(spread), `${place}: the arguments`);
    return { tool, call: { tool: tool.name, args: json }, draft };
  }

  #spread(name: string, kind: "llm" | "tool", args: unknown, place: string): unknown[] {
    const member = memberOf(this.#target, name, kind, place);
    if (!Array.isArray(args)) refuse(place, "the arguments must be a list.");
    checkArgumentCount(member, args, place);
    return positional(member, args);
  }

  /** Outside a group, a call is a group of one. */
  #join(draft: Draft, call: StoredCall): StoredCall[] {
    const group = draft.group ?? [];
    if (!draft.group) draft.calls.push(group);
    group.push(call);
    return group;
  }
}
