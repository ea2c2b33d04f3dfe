// How often does a small job get done? Each job has at most five requests, and no examples.
import { parseArgs } from "node:util";
import { LlmethodError, openai, withOptions, type RunEvent } from "llmethod";
import { callMethod, HELD_OUT, LIMITS, TUNING, type Job, type Outcome } from "./jobs-cases";

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: {
    set: { type: "string", default: "all" },
    only: { type: "string", default: "" },
    "ai-sdk": { type: "boolean", default: false },
  },
});
const [model, baseURL] = positionals;
const sets = Object.entries({ tuning: TUNING, "held-out": HELD_OUT }).filter(([name]) =>
  [name, "all"].includes(values.set),
);
if (!model || sets.length === 0) {
  throw new Error(
    "Usage: npm run jobs -- MODEL [BASE-URL] [--set tuning|held-out] [--only PATTERN] [--ai-sdk]",
  );
}

async function withLlmethod({ instance, method, args }: Job): Promise<Outcome> {
  const outcome: Outcome = { replies: [], inputTokens: 0 };
  function onEvent(event: RunEvent): void {
    if (event.type !== "modelEnd") return;
    const calls = event.message?.calls?.map((call) => call.name + call.arguments);
    outcome.replies.push(calls?.join(" + ") ?? JSON.stringify(event.message?.content));
    outcome.inputTokens += event.usage.inputTokens;
  }
  // Without deltas, so that a server is asked for whole replies, as the AI SDK asks.
  onEvent.live = false;
  const view = withOptions(instance, {
    ...LIMITS,
    model: baseURL ? openai(model, { baseURL }) : model,
    onEvent,
  });
  const ending = await callMethod(view, method, args).then(
    (value) => ({ value }),
    (error: LlmethodError) => {
      // A model that cannot be reached must not pass for a result.
      if (["limit", "truncated", "invalid_output"].includes(error.code) || error.status === 500)
        return { error: error.code };
      throw error;
    },
  );
  return { ...outcome, ...ending };
}

async function main(): Promise<void> {
  const attempt = async (job: Job): Promise<Outcome> =>
    values["ai-sdk"] ? (await import("./jobs-ai-sdk.mjs")).withAiSdk(job, model, baseURL) : withLlmethod(job);
  for (const [name, jobs] of sets) {
    const total = { right: 0, wrong: 0, "no value": 0, requests: 0, "input tokens": 0 };
    for (const job of jobs.filter(({ instance }) =>
      new RegExp(values.only).test(instance.constructor.name),
    )) {
      const { value, error, replies, inputTokens } = await attempt(job);
      const verdict = error ? "no value" : job.isRight(value) ? "right" : "wrong";
      total[verdict]++;
      total.requests += replies.length;
      total["input tokens"] += inputTokens;
      console.error(`${verdict}: ${job.instance.constructor.name} (${job.tools}) ${replies.join(" → ")}`);
    }
    console.log(name, JSON.stringify(total));
  }
}

void main();
