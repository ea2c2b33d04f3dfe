import { detailsOf, LlmethodError } from "../errors";
import type { AiSdkModel } from "../providers/ai-sdk/types";
import type { Delta, Model } from "./model";
import { wrapModels } from "./resolve";

/**
 * Asks each model in turn, moving on only after an outage, a rate limit or a timeout. It chooses for each
 * request, so a run carries on from where it was and no tool runs twice.
 */
export function fallback(...choices: (Model | AiSdkModel | string)[]): Model {
  if (choices.length === 0) throw new LlmethodError("setup", "fallback() needs at least one model.");
  return wrapModels(choices, inTurn);
}

function inTurn(models: Model[]): Model {
  return {
    id: `fallback(${models.map((model) => model.id).join(", ")})`,
    identity: () => "fallback",
    async reply(request) {
      const failures: LlmethodError[] = [];
      let [sent, stopped, wasted] = [false, false, false];
      const onDelta = (delta: Delta): void => {
        sent = delta.type !== "restart";
        stopped = true;
        request.onDelta!(delta);
        stopped = false;
      };
      for (const [index, model] of models.entries()) {
        if (sent) {
          wasted = true;
          onDelta({ type: "restart" });
        }
        try {
          const hasFallback = request.hasFallback || index < models.length - 1;
          const reply = await model.reply({ ...request, hasFallback, onDelta: request.onDelta && onDelta });
          const usage = wasted ? { ...reply.usage, incomplete: true as const } : reply.usage;
          return { ...reply, usage, model: reply.model ?? model.id };
        } catch (error) {
          if (stopped || request.signal?.aborted || !(error instanceof LlmethodError)) throw error;
          failures.push(error);
          if (!error.transient) break;
        }
      }
      const last = failures.at(-1)!;
      if (failures.length === 1) throw last;
      const message = `No model could answer:${failures.map((error) => `\n- ${error.message}`).join("")}`;
      throw new LlmethodError(last.code, message, {
        cause: last,
        ...detailsOf(last),
      });
    },
  };
}
