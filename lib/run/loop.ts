import { LlmethodError } from "../errors";
import type { Call, Message, UserMessage } from "../models/model";
import { checkInject } from "../tool/call";
import type { ToolSet } from "../tool/toolset";
import { judge, reject, type Expected } from "./answer";
import { runCalls } from "./calls";
import type { ActiveRun } from "./context";
import { requestReply } from "./request";
import { openResults, slotKey } from "./state";

/** The parts of a conversation that are code, and so are made afresh when a run resumes. */
interface Plan extends Expected {
  /** A function is asked again before every request. */
  system: string | (() => Promise<string>);
  /** Examples, and the message that sets the job. A resumed run has both in its state. */
  context?: readonly Message[];
  input: UserMessage;
  tools: ToolSet;
  /** Asked after each round of calls: a tool may have ended the job with a value. */
  finished?: () => { value: unknown } | undefined;
}

/** The one loop. The newest message decides each step: ask the model, run its calls, or judge its answer. */
export async function runLoop(run: ActiveRun, plan: Plan): Promise<unknown> {
  const { liveState: state, conversation } = run;
  conversation.output = plan.result;
  conversation.tools = plan.tools.asSaved(state.tools);
  conversation.answered = false;
  adoptModel(run);
  for (const tool of conversation.tools.injected) checkInject(tool, run.inject);
  begin(run, plan);
  for (const message of conversation.tools.warnings) await run.emit({ type: "warning", message });

  for (let first = true; ; first = false) {
    if (run.saves && !(first && run.resumed)) await run.save();
    run.cancel.check();
    if (run.cancel.ended) throw new LlmethodError("aborted", "a run hook did not wait for next().");
    keepInbox(run);
    const last = state.messages.at(-1);
    let done: { value: unknown } | undefined;
    if (last?.role === "assistant" && last.calls?.length) {
      await callTools(run, last.calls);
      done = plan.finished?.();
    } else if (state.inbox) await takeInbox(run);
    else if (last?.role === "assistant") done = await judge(run, plan, last.content);
    else {
      if (typeof plan.system === "function") state.system = await plan.system();
      await requestReply(run, plan.result.schema);
    }
    // A message from `run.send` that arrived while the answer was being judged keeps the run going.
    if (!done || (last?.role === "assistant" && !last.calls?.length && run.inbox.length > 0)) continue;
    run.cancel.check();
    conversation.answered = true;
    return done.value;
  }
}

/** Records the run's model, and refuses to move a saved run to another that the caller did not name. */
export function adoptModel(run: ActiveRun): void {
  const { id, endpoint } = run.model;
  const saved = run.liveState.model;
  if (saved && (saved.id !== id || saved.endpoint !== endpoint) && !run.root.setup.modelNamed) {
    const label = (model: typeof saved): string => model.id + (model.endpoint ? ` at ${model.endpoint}` : "");
    throw new LlmethodError(
      "setup",
      `this state was saved with ${label(saved)}, and would now go to ${label({ id, endpoint })}. Name the model that you mean in resume's options.`,
    );
  }
  run.liveState.model = endpoint === undefined ? { id } : { id, endpoint };
}

function begin(run: ActiveRun, plan: Plan): void {
  const { liveState: state, conversation } = run;
  const { messages } = state;
  if (messages.length === 0) {
    state.tools = conversation.tools.names;
    state.system = typeof plan.system === "string" ? plan.system : "";
    state.messages = [...(plan.context ?? []), ...conversation.earlier, plan.input];
    state.start = state.messages.length - 1;
  } else if (run.askAgain) {
    messages.push(...openResults(state));
    if (messages.at(-1)!.role === "assistant") reject(run, plan.input);
    else messages.push(plan.input);
  }
  run.askAgain = false;
}

/** Moves what `run.send` has given into the state, so that it outlasts a pause. */
export function keepInbox({ inbox, liveState }: ActiveRun): void {
  if (inbox.length > 0) (liveState.inbox ??= []).push(...inbox.splice(0));
}

async function takeInbox(run: ActiveRun): Promise<void> {
  const { liveState: state } = run;
  const texts = state.inbox!;
  delete state.inbox;
  // An answer that a message overtakes is never judged, so it must not pass for one that was.
  if (run.guarded && state.messages.at(-1)?.role === "assistant")
    (state.rejected ??= []).push(state.messages.length - 1);
  for (const content of texts) state.messages.push({ role: "user", content });
  for (const text of texts) await run.emit({ type: "message", text });
}

async function callTools(run: ActiveRun, calls: readonly Call[]): Promise<void> {
  const { liveState: state } = run;
  const results = await runCalls(run, run.conversation.tools, calls);
  // In one go, so that state saved at any moment has each result in its record or in the messages.
  for (const index of results.keys()) delete state.slots[slotKey(state, index)];
  for (const result of results) state.messages.push(result);
}
