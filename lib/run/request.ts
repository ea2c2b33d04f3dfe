import { LlmethodError } from "../errors";
import type { Reply } from "../models/model";
import { callChain } from "./chain";
import type { ActiveRun } from "./context";
import type { Request } from "./middleware";
import { DeltaForwarder, forwarders, type RequestPlan } from "./replies";

/** Sends the conversation through the middleware to the model, and adds the reply to the state if it is whole. */
export async function requestReply(run: ActiveRun, plan: RequestPlan): Promise<void> {
  const { liveState: state, options, conversation } = run;
  const { definitions } = conversation.tools;
  const forwarder = new DeltaForwarder(run, plan);
  forwarders.set(run, forwarder);
  const request: Request = {
    model: run.model,
    system: state.system,
    messages: state.messages.slice(),
    stablePrefix: state.start,
    tools: state.enforce ? [] : definitions,
    toolChoice: state.messages.length === state.start + 1 ? options.toolChoice : undefined,
    result: plan.result.schema,
    temperature: options.temperature,
    maxTokens: options.maxTokens,
    reasoning: options.reasoning,
    providerOptions: options.providerOptions,
    signal: cannotBeStopped(run) ? undefined : run.signal,
    onDelta: forwarder.onDelta,
  };
  let reply: Reply;
  try {
    reply = await callChain(run, "request", request, ({ model, purpose, ...rest }) =>
      run.race(model.reply(rest)),
    );
  } finally {
    forwarder.open = false;
  }
  if (typeof reply?.message?.content !== "string")
    throw new LlmethodError(
      "setup",
      "a middleware's request hook must return a reply, such as that of next().",
    );
  const { tools, toolChoice, model, maxTokens } = forwarder.sent ?? request;
  forwarder.complete(reply.message);
  if (reply.finish !== "stop") throw unfinished(reply, model.id, maxTokens);

  run.replies.newest = reply;
  state.messages.push(reply.message);
  if (toolChoice === "none") state.offered = [];
  else if (tools !== definitions) state.offered = tools.map(({ name }) => name);
  else delete state.offered;
  if (reply.unconstrained) state.unconstrained = true;
  else delete state.unconstrained;
}

/** True of the plainest call, whose request then does without an `AbortSignal`, which is costly. */
function cannotBeStopped({ controlled, shared, listeners, options, setup }: ActiveRun): boolean {
  const limited = options.signal !== undefined || options.timeoutMs !== undefined;
  const hooked = setup.chain.some(({ user, middleware }) => user || middleware.save);
  return !(controlled || shared.hasNested || listeners.length > 0 || limited || hooked);
}

function unfinished(
  { finish, message, defaultMaxTokens }: Reply,
  model: string,
  maxTokens: number | undefined,
): LlmethodError {
  const details = { value: message.content };
  if (finish === "refusal") {
    const why = message.content ? `: ${message.content.slice(0, 300)}` : ".";
    const fix = "Reword the request, or use another model.";
    return new LlmethodError("refused", `${model} refused to answer${why} ${fix}`, details);
  }
  const fallback = defaultMaxTokens
    ? `the default maxTokens (${defaultMaxTokens})`
    : "the model's token limit";
  const limit = maxTokens === undefined ? fallback : `maxTokens (${maxTokens})`;
  const fix = "Raise maxTokens, or ask for less.";
  return new LlmethodError("truncated", `the reply was cut off at ${limit}. ${fix}`, details);
}
