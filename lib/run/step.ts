import { LlmethodError } from "../errors";
import type { AssistantMessage, Call, Message, UserMessage } from "../models/model";
import { formatIssues } from "../schema";
import type { ResultCodec } from "../schema/codec/codec";
import type { Checked } from "../schema/types";
import { runCalls } from "./calls";
import type { Verdict } from "./options";
import { requestReply } from "./request";
import type { Scope } from "./scope";
import { slotKey } from "./state";
import { declineTool, type ToolSet } from "./toolset";

const DEFAULT_MAX_REPAIRS = 2;

/** The parts of a conversation that are code, and so are made afresh when a run resumes. */
export interface Plan {
  /** A function is asked again before every request. */
  system: string | (() => Promise<string>);
  /** Examples, and the message that sets the job. A resumed run has both in its state. */
  context?: readonly Message[];
  input: UserMessage;
  tools: ToolSet;
  result: ResultCodec;
  check?: (value: unknown) => Verdict | Promise<Verdict>;
  /** What the model says beside its calls is reported as a thought too. */
  thinksAloud?: boolean;
  /** Asked after each round of calls: a tool may have ended the job with a value. */
  finished?: () => { value: unknown } | undefined;
}

/** Does the one thing that the state calls for: ask the model, run its calls, or judge its answer. */
export async function step(scope: Scope, plan: Plan): Promise<{ value: unknown } | undefined> {
  const { messages } = scope.state;
  const last = messages.at(-1);
  scope.lifetime.check();
  if (last?.role !== "assistant") {
    await requestReply(scope, plan);
    return undefined;
  }
  if (!last.calls?.length) return judge(scope, plan, last);
  const declined = last.calls.find((call) => plan.tools.get(call.name) === declineTool());
  if (declined) throw await declinedError(declined);
  const results = await runCalls(scope, plan.tools, last.calls);
  // In one go, so that state saved at any moment has each result in its slot or in the messages.
  for (const index of results.keys()) delete scope.state.slots[slotKey(scope.state, index)];
  for (const result of results) messages.push(result);
  return plan.finished?.();
}

async function declinedError(call: Call): Promise<LlmethodError> {
  const read = await declineTool().parts.arguments.read(call.arguments);
  const reason = read.ok ? (read.value[0] as { reason: string }).reason : "It gave no reason.";
  return new LlmethodError("declined", `the model cannot do this: ${reason}`, { value: reason });
}

async function judge(
  scope: Scope,
  plan: Plan,
  reply: AssistantMessage,
): Promise<{ value: unknown } | undefined> {
  const { state, options, watchers } = scope;
  for (const watcher of watchers) await watcher.settled?.();
  const read = await scope.lifetime.race(
    plan.result.read(reply.content, { tools: plan.tools.tools.map(({ name }) => name) }),
  );
  const judged = read.ok ? await check(scope, plan, read.value) : read;
  if (judged.ok) return judged;

  await scope.reply?.discard?.();
  const { issues, value } = judged;
  const content = `That answer was not accepted:\n${formatIssues(issues)}\nReply with the whole corrected answer, and nothing else.`;
  state.messages.push({ role: "user", content });
  // Enforcing the schema would leave a model that can decline no way to do so.
  if (!read.ok && !read.notAnAnswer && (state.unconstrained || state.enforce) && !options.canDecline)
    state.enforce = true;
  else delete state.enforce;

  if (
    state.repairs < (options.maxRepairs ?? DEFAULT_MAX_REPAIRS) &&
    !watchers.some((watcher) => watcher.committed)
  ) {
    state.repairs++;
    await scope.emit(() => ({ type: "repair", issues }));
    return undefined;
  }
  const tries = state.repairs + 1;
  // A resumed run gets its repairs afresh.
  state.repairs = 0;
  const paths = [...new Set(issues.map(({ path }) => path || "the result"))];
  const where = paths.slice(0, 10).join(", ") + (paths.length > 10 ? ` and ${paths.length - 10} more` : "");
  throw new LlmethodError(
    "invalid_output",
    `after ${tries} ${tries === 1 ? "try" : "tries"}, ${where} still ${read.ok ? "fails the check" : "does not fit the declared type"} (see error.issues and error.value). Say more in the doc comments, add examples, raise maxRepairs or use a stronger model.`,
    { value, issues },
  );
}

async function check(scope: Scope, plan: Plan, value: unknown): Promise<Checked> {
  const verdict = plan.check ? await scope.callback(() => plan.check?.(value)) : true;
  if (verdict === true) return { ok: true, value };
  if (verdict !== false && typeof verdict !== "string") {
    throw new LlmethodError(
      "setup",
      `"check" must answer true, or a message for the model, and not ${typeof verdict}.`,
    );
  }
  return { ok: false, value, issues: [{ path: "", message: verdict || "It failed the caller's check." }] };
}
