// Chooses the model for every example, which only has to import this file.
import { existsSync } from "node:fs";
import { configure, LlmethodError, local, type Model } from "llmethod";
import { replay } from "llmethod/testing";
import { smolLm2 } from "./smollm2";

const SIZE = "360M";
const recording = process.argv[1].replace(/(\.\w+)?$/, ".recording.json");
const choices = ["LLMETHOD_MODEL", "OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY"];

/** What to use when the default embedded model cannot be had: a smaller one, and as a last resort a recording. */
async function substitute(refusal: Error): Promise<Model> {
  console.error(`The default embedded model is not available. ${refusal.message}\n`);
  try {
    console.error(`Trying SmolLM2-${SIZE}-Instruct, a smaller model, from its publisher.`);
    const path = await smolLm2(SIZE);
    console.error(`Running ${path} in this process.\n`);
    return local(path);
  } catch (error) {
    console.error(`That is not available either: ${(error as Error).message}.\n`);
    if (!existsSync(recording)) throw refusal;
  }
  const recorded = replay(recording, { record: false });
  console.error(`THIS IS A RECORDING of ${recorded.recordedModel}. No model is running, but the tools are.`);
  console.error("For a live model, set OPENAI_API_KEY, ANTHROPIC_API_KEY or LLMETHOD_MODEL=local:PATH.\n");
  return { id: "recording", reply: recorded.reply };
}

function embeddedOrSubstitute(): Model {
  const embedded = local();
  let other: Promise<Model> | undefined;
  return {
    id: embedded.id,
    async reply(request) {
      try {
        if (!other) return await embedded.reply(request);
      } catch (error) {
        if (!(error instanceof LlmethodError && /Could not download/.test(error.message))) throw error;
        other ??= substitute(error);
      }
      const model = await other;
      return { ...(await model.reply(request)), model: model.id.replace(/:.*[/\\]/, ":") };
    },
  };
}

if (process.env.LLMETHOD_RECORD === "1") configure({ model: replay(recording, { record: true }) });
// Otherwise, with one of these set, llmethod finds the model by itself.
else if (!choices.some((name) => process.env[name]?.trim())) configure({ model: embeddedOrSubstitute() });
