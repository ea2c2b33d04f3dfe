import {
  FewShot,
  LlmethodError,
  type Embed,
  type Json,
  type Middleware,
  type MiddlewareRequest as Request,
  type Reply,
  type State,
} from "../index";
import {
  checkSettings,
  FEWSHOT_VERSION,
  messageOf,
  methodNameIn,
  noUsage,
  refuse,
  unitEmbedder,
  whenAnswerPasses,
} from "../internal";
import { embedderFor } from "./embedder";
import { argumentsIn, featuresOf, type Input } from "./features";
import { countValues } from "./labels";
import type { Decision, Learner } from "./learner";
import { Learners, type KeptLearner } from "./learners";
import { questionOf, type LearnRun } from "./question";
import { nextTurn } from "./turns";

const MAX_LABELS = 1000;
/** A longer message always goes to the model. */
const MAX_CHARS = 20_000;

export interface LearnOptions {
  /** The least share of all answers that are to be what the model would have said. Default 0.95. */
  agreement?: number;
  /** Lets the classifier go by meaning as well as by words. It is called once for each call. */
  embed?: Embed;
}

/** Counts for this process. */
export interface LearnStats {
  /** Calls that were answered: `local` and `asked` together. */
  calls: number;
  local: number;
  asked: number;
  /** Of `asked`, those that the classifier was sure of, and how many of these the model answered differently. */
  audited: number;
  disagreed: number;
  /** How often the audits have stopped local answers. */
  fallbacks: number;
}

export interface Learning<T extends object = object> extends Middleware {
  readonly stats: LearnStats;
  /** A copy of the model's answers that are kept for the newest call's method and options. */
  readonly examples: FewShot<T>;
}

/** What the `request` hook found, for the `run` hook to learn from. */
interface CallNotes {
  lesson?: { kept: KeptLearner; text: string; input: Input; decision: Decision };
  /** The newest reply was the classifier's. */
  local?: boolean;
}

/**
 * Middleware for a method whose result is one of a finite set. It trains a classifier on the model's answers, and
 * answers without a request when that is sure enough. It copies the model, mistakes included.
 */
export function learn<T extends object = object>(options: LearnOptions = {}): Learning<T> {
  checkSettings("learn", options, ["agreement", "embed"]);
  const { agreement = 0.95, embed } = options;
  if (typeof agreement !== "number" || !(agreement >= 0.5 && agreement <= 0.999))
    refuse("learn", '"agreement" must be a number from 0.5 to 0.999.');
  if (embed !== undefined && typeof embed !== "function")
    refuse("learn", '"embed" must be a function, such as embedder("local").');

  const unitVectors = embed && unitEmbedder(embed, "learn");
  const learners = new Learners(1 - agreement);
  const calls = new WeakMap<State, CallNotes>();
  const counts = { local: 0, asked: 0, audited: 0, disagreed: 0, fallbacks: 0 };
  let newest: ExampleSource | undefined;

  async function consider(request: Request, run: LearnRun): Promise<CallNotes["lesson"]> {
    const message = request.messages.at(-1);
    if (message?.role !== "user" || message.media?.length || request.secrets) return undefined;
    const text = message.content;
    if (text.length > MAX_CHARS) return undefined;
    const embedder = unitVectors && embedderFor(unitVectors, request, run);
    const kept = await learners.for(questionOf(request, run), embedder, run);
    const wrapped = run.conversation.output!.outline.form === "wrapped";
    newest = { learner: kept.learner, instance: run.instance, method: run.method, wrapped };
    const vectors = embedder && (await tolerate(run, '"embed" failed', embedder.embed([text])));
    if (embedder && !vectors) return undefined;
    const input = { features: featuresOf(text), vector: vectors?.[0] };
    return { kept, text, input, decision: kept.learner.decide(input) };
  }

  async function record(
    lesson: NonNullable<CallNotes["lesson"]>,
    answer: string,
    run: LearnRun,
  ): Promise<void> {
    const { kept, text, input, decision } = lesson;
    const { learner, journal } = kept;
    const { audit } = decision;
    const checked = audit && decision.answer !== undefined;
    const disagreed = checked && decision.answer !== answer;
    const drifted = audit && learner.audited(disagreed);
    counts.audited += Number(checked);
    counts.disagreed += Number(disagreed);
    if (drifted) {
      counts.fallbacks++;
      learner.fallBack();
    }
    learner.add({ text, answer, audit, ...input });
    learners.trim();
    void learner.train();
    if (journal) {
      const entry = { text, answer, audit, vector: input.vector, progress: learner.progress, drifted };
      await tolerate(run, "an example could not be stored", journal.write(entry));
    }
    if (drifted) {
      const message =
        "learn: too many audits disagree, so calls go to the model until the classifier passes again.";
      await run.emit({ type: "warning", message });
    }
    // A caller whose model answers at once would otherwise leave training no turn.
    if (learner.isTraining) await nextTurn();
  }

  return {
    innermost: true,

    async run(args, next, run: LearnRun) {
      if (run.options.chat)
        refuse("learn", 'in a "chat", an answer depends on more than the arguments. Leave one of them out.');
      const call: CallNotes = {};
      calls.set(run.liveState, call);
      const value = await next(args).catch((error: unknown) => {
        // `check` refused the classifier's answer, and no repair was left. The model has not had its turn yet.
        if (call.local && error instanceof LlmethodError && error.code === "invalid_output")
          return next(args);
        throw error;
      });
      counts[call.local ? "local" : "asked"]++;
      const { messages, start, rejected = [] } = run.liveState;
      const { local, lesson } = call;
      // After `run.send`, the answer is to more than the arguments.
      if (local || !lesson || messages.length - start - rejected.length !== 2) return value;
      const written = run.conversation.output!.write?.(value);
      if (written?.ok) whenAnswerPasses(run, () => record(lesson, written.value, run));
      return value;
    },

    async request(request, next, run: LearnRun): Promise<Reply> {
      // A nested run inherits this hook but not the `run` hook, and so has no entry.
      const call = calls.get(run.liveState);
      if (!call || request.purpose) return next(request);
      call.local = false;
      const { messages, start } = run.liveState;
      if (messages.length !== start + 1) return next(request);
      checkLearnable(request);
      const { audit, answer } = (call.lesson = await consider(request, run))?.decision ?? {};
      if (audit || answer === undefined) return next(request);
      call.local = true;
      await run.emit({
        type: "learned",
        value: valueOf(answer, run.conversation.output!.outline.form === "wrapped"),
      });
      return { message: { role: "assistant", content: answer }, finish: "stop", usage: noUsage() };
    },

    get stats() {
      return { calls: counts.local + counts.asked, ...counts };
    },

    get examples() {
      return examplesOf(newest) as FewShot<T>;
    },
  };
}

function checkLearnable({ tools, result }: Request): void {
  if (tools.length > 0) {
    refuse(
      "learn",
      `the model is offered tools, such as "${tools[0]!.name}", and a classifier cannot call them. Give the method tools: [], and a label such as "other" in place of canDecline.`,
    );
  }
  if (!result || !(countValues(result, result.$defs) <= MAX_LABELS)) {
    refuse(
      "learn",
      `the result must be one of a finite set of up to ${MAX_LABELS} values. Declare a union of literals, an enum, a boolean, a bounded integer or an object of these, or give one in "returns".`,
    );
  }
}

/** A store or an embedding server that is down must not cost the caller an answer. A mistake in the setup does. */
async function tolerate<T>(run: LearnRun, problem: string, work: Promise<T>): Promise<T | undefined> {
  try {
    return await run.race(work);
  } catch (error) {
    if (error instanceof LlmethodError && error.code === "setup") throw error;
    await run.emit({ type: "warning", message: `learn: ${problem}: ${messageOf(error)}` });
    return undefined;
  }
}

function valueOf(answer: string, wrapped: boolean): Json {
  const json = JSON.parse(answer) as { result: Json };
  return wrapped ? json.result : json;
}

interface ExampleSource {
  learner: Learner;
  instance: object | undefined;
  method: string;
  wrapped: boolean;
}

function examplesOf(source: ExampleSource | undefined): FewShot<object> {
  if (!source?.instance) return new FewShot({});
  const method = methodNameIn(source.method);
  const examples = source.learner.examples.map(({ text, answer }) => ({
    method,
    args: argumentsIn(text),
    result: valueOf(answer, source.wrapped),
  }));
  return FewShot.from(source.instance, { version: FEWSHOT_VERSION, examples });
}
