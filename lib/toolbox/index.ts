import type { Layer } from "../options/options";
import { cutMessage } from "../middleware/compact/cut";
import { DEFAULT_MAX_RESULT_CHARS } from "../middleware/compact/options";
import { secretsIn } from "../middleware/secrets";
import { optionsOf } from "../options/resolve";
import { resolveTools } from "../decorators/tools";
import { LlmethodError } from "../errors";
import type { Answer, Api, ApiName } from "../providers/http/api";
import { loadApi } from "../providers/http/load";
import { uniqueCalls } from "../models/calls";
import type { AssistantMessage } from "../models/model";
import { runCalls } from "../run/calls";
import { revivers } from "../resume";
import type { Job } from "../start";
import { checkOptions } from "../options/table";
import type { Options } from "../options/options";
import { startJob } from "../start";
import type { ActiveRun } from "../run/context";
import type { ToolSet } from "../tool/toolset";
import type { Codec } from "../schema/codec/codec";
import { copyJson } from "../schema/json";
import type { Json } from "../schema/types";
import { RecentSecrets } from "./secrets";
import type { ApiResponse, Appended, Definitions } from "./types";

export type ToolboxOptions = Pick<
  Options,
  | "confirm"
  | "prompt"
  | "inject"
  | "debug"
  | "onEvent"
  | "signal"
  | "timeoutMs"
  | "maxToolResultChars"
  | "model"
>;

const APIS: readonly ApiName[] = ["openai-chat", "openai-responses", "anthropic"];

interface Contents {
  tools: ToolSet;
  secrets: RecentSecrets;
}

const contents = new WeakMap<object, Contents>();

/** Serves tools to a loop that you write yourself, on a vendor's own SDK. */
export class Toolbox {
  /** Takes decorated instances, `defineTool` results, and lists of these. */
  constructor(...sources: object[]) {
    contents.set(this, { tools: resolveTools(sources), secrets: new RecentSecrets() });
  }

  /** The `tools` field of a request. */
  definitions<A extends keyof Definitions>(api: A): Definitions[A][] {
    if (!APIS.includes(api)) {
      throw new LlmethodError("setup", `Toolbox.definitions: the API must be one of ${APIS.join(", ")}.`);
    }
    return JSON.parse(
      JSON.stringify(loadApi(api).tools(contents.get(this)!.tools.definitions)),
    ) as Definitions[A][];
  }

  wantsTools(response: ApiResponse): boolean {
    const { calls, finish } = read(response).answer;
    return calls.length > 0 && finish !== "refusal";
  }

  /**
   * Checks and runs the response's calls. Gives all that the conversation is to gain: the model's own turn, and
   * then a result for each call. If it pauses or fails, `resume(toolbox, error.state)` carries on.
   */
  async call<R extends ApiResponse>(response: R, options: ToolboxOptions = {}): Promise<Appended<R>[]> {
    const job = toolboxJob(contents.get(this)!, response, [checkOptions(options, "Toolbox.call")]);
    return (await startJob(job)) as Appended<R>[];
  }
}

function read(response: unknown): { api: Api; answer: Answer } {
  const field = ["choices", "output", "content"].findIndex((name) => Array.isArray(Object(response)[name]));
  if (field < 0) {
    const fix = "Await it, and for a stream pass its final response.";
    throw new LlmethodError("setup", `Toolbox needs a whole response from one of ${APIS.join(", ")}. ${fix}`);
  }
  const api = loadApi(APIS[field]!);
  try {
    return { api, answer: api.read(response, {}) };
  } catch (cause) {
    throw new LlmethodError("model", "Toolbox: the response is a failure, so none of its calls may run.", {
      cause,
    });
  }
}

function toolboxJob(box: Contents, response: unknown, layers: readonly Layer[]): Job {
  const { api, answer } = read(response);
  return {
    kind: "toolbox",
    name: "Toolbox.call",
    args: { json: {} },
    layers,
    async perform(run) {
      const { liveState: state } = run;
      if (answer.calls.length > 0 && answer.finish === "length") {
        throw new LlmethodError(
          "truncated",
          "the reply was cut off, so no call ran. Raise the request's token limit.",
        );
      }
      if (answer.calls.length > 0 && answer.finish === "refusal") {
        throw new LlmethodError(
          "refused",
          "the reply ended in a refusal, so no call ran. Reword the request.",
        );
      }
      const tools = box.tools.asSaved(state.tools);
      if (state.messages.length === 0) {
        const message: AssistantMessage = { role: "assistant", content: answer.content };
        if (answer.calls.length > 0) message.calls = uniqueCalls(answer.calls, []);
        if (answer.opaque) message.opaque = { owner: api.name, data: answer.opaque };
        state.messages.push(message);
        state.tools = tools.names;
        state.data = response as Json;
      }
      const message = state.messages[0] as AssistantMessage;
      const { calls = [] } = message;
      box.secrets.lendTo(run, calls);
      const whole = await runCalls(run, tools, calls);
      box.secrets.keep(secretsIn(state)?.texts);
      const { maxToolResultChars: limit = DEFAULT_MAX_RESULT_CHARS } = optionsOf(run);
      const results = whole.map((result) =>
        result.content.length > limit ? cutMessage(result, limit) : result,
      );
      run.conversation.output = shownAs(results.map(({ name, content }) => ({ name, result: content })));
      return copyJson(api.turn(message, results, response));
    },
  };
}

/** What events and debug output show of the run's value, which itself holds the vendor's signed reasoning. */
function shownAs(json: Json): ActiveRun["conversation"]["output"] {
  const value: Pick<Codec, "encode"> = { encode: () => ({ ok: true, value: { json } }) };
  return { value: value as Codec, outline: { form: "wrapped", schema: {} } };
}

revivers.set("toolbox", (target, state, layers) => {
  const box = contents.get(target as object);
  if (!box)
    throw new LlmethodError("setup", "this state is of a Toolbox. Pass that to resume as the instance.");
  return toolboxJob(box, state.data, layers);
});
