import { unfinished } from "../models/unfinished";
import type { Schema } from "../schema/types";
import { callChain } from "./chain";
import type { ActiveRun } from "./context";
import type { Request } from "./middleware";

/** Sends the conversation through the middleware to the model, and adds the reply to the state if it is whole. */
export async function requestReply(run: ActiveRun, result: Schema | undefined): Promise<void> {
  const { liveState: state, options, conversation } = run;
  const { definitions } = conversation.tools;
  const isFirst = state.messages.findLastIndex(({ role }) => role !== "user") < state.start;
  const request: Request = {
    model: run.model,
    system: state.system,
    messages: state.messages.slice(),
    stablePrefix: state.start,
    tools: state.enforce ? [] : definitions,
    toolChoice: isFirst ? options.toolChoice : undefined,
    result,
    temperature: options.temperature,
    maxTokens: options.maxTokens,
    reasoning: options.reasoning,
    providerOptions: options.providerOptions,
    signal: cannotBeStopped(run) ? undefined : run.signal,
  };
  conversation.sent = request;
  const reply = await callChain(run, "request", request, ({ model, purpose, ...rest }) =>
    run.race(model.reply(rest)),
  );
  const { tools, toolChoice, model, maxTokens } = conversation.sent;
  if (reply.finish !== "stop") throw unfinished(reply, model.id, maxTokens);

  state.messages.push(reply.message);
  if (toolChoice === "none") state.offered = [];
  else if (tools !== definitions) state.offered = tools.map(({ name }) => name);
  else delete state.offered;
  if (reply.unconstrained) state.unconstrained = true;
  else delete state.unconstrained;
}

/** True of the plainest call, whose request then does without an `AbortSignal`, which is costly. */
function cannotBeStopped({ place, saves, shared, listeners, options, setup }: ActiveRun): boolean {
  const limited = options.signal !== undefined || options.timeoutMs !== undefined;
  const hooked = saves || setup.chain.some(({ user }) => user);
  return !(place.controls || shared.hasNested || listeners.length > 0 || limited || hooked);
}
