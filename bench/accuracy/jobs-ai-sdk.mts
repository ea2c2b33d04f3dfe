// The same jobs through the AI SDK: the same doc comments, schemas, tools and limits.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, jsonSchema, Output, stepCountIs, tool, type StepResult, type ToolSet } from "ai";
import { withOptions } from "llmethod";
import { scripted } from "llmethod/testing";
import { z } from "zod";
import { callMethod, LIMITS, type Job, type Outcome } from "./jobs-cases.js";

type Schema = Parameters<typeof z.fromJSONSchema>[0];

/** The first request of a job, which holds its doc comments and schemas. */
async function firstRequest(job: Job) {
  const model = scripted([]);
  await callMethod(withOptions(job.instance, { model }), job.method, job.args).catch(() => undefined);
  return model.requests[0];
}

function checked(schema: object) {
  return jsonSchema<Record<string, unknown>>(schema, {
    validate(value) {
      const { error } = z.fromJSONSchema(schema as Schema).safeParse(value);
      return error ? { success: false, error } : { success: true, value: value as Record<string, unknown> };
    },
  });
}

export async function withAiSdk(job: Job, modelId: string, baseURL: string): Promise<Outcome> {
  const { system, messages, tools, result } = await firstRequest(job);
  const steps: StepResult<ToolSet>[] = [];
  const ending = await generateText({
    model: createOpenAICompatible({ name: "server", baseURL, supportsStructuredOutputs: true })(modelId),
    // The last paragraph is llmethod's own. The server does not show a schema to the model, so the prompt does.
    instructions:
      system.slice(0, system.lastIndexOf("\n\n")) +
      (result ? `\n\nGive your final answer as JSON that fits this schema:\n${JSON.stringify(result)}` : ""),
    prompt: messages[0].content,
    temperature: LIMITS.temperature,
    maxOutputTokens: LIMITS.maxTokens,
    maxRetries: 0,
    stopWhen: stepCountIs(LIMITS.maxSteps),
    onStepFinish: (step) => void steps.push(step),
    output: result ? Output.object({ schema: checked(result) }) : Output.text(),
    tools: Object.fromEntries(
      tools.map(({ name, description, parameters }) => {
        const names = Object.keys(parameters.properties ?? {});
        const execute = async (args: Record<string, unknown>) =>
          callMethod(
            job.instance,
            name,
            names.map((key) => args[key]),
          );
        return [name, tool({ description, inputSchema: checked(parameters), execute })];
      }),
    ),
  })
    .then(({ output }) => ({ value: Object(output).result ?? output }))
    .catch((error: Error & { statusCode?: number }) => {
      // A server that cannot be reached must not pass for a result.
      if (/NoObject|NoOutput/.test(error.name) || error.statusCode === 500) return { error: error.name };
      throw error;
    });
  return {
    ...ending,
    replies: steps.map(
      ({ toolCalls, text }) =>
        toolCalls.map((call) => call.toolName + JSON.stringify(call.input)).join(" + ") ||
        JSON.stringify(text),
    ),
    inputTokens: steps.reduce((sum, { usage }) => sum + (usage.inputTokens ?? 0), 0),
  };
}
