// Do the right calls reach the tool? BFCL's questions through llmethod and the AI SDK, on the same server,
// and through the embedded model on the same file.
import { parseArgs } from "node:util";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, jsonSchema, stepCountIs, tool } from "ai";
import { defineTool, local, openai, task, type Model, type Run } from "llmethod";
import { z } from "zod";
import { isRight, questionsOf, type Question } from "./bfcl-cases.js";
import { failureRatio, sample } from "./data.js";

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: {
    cases: { type: "string", default: "150" },
    embedded: { type: "string" },
  },
});
const [folder, modelId, baseURL] = positionals;
if (!baseURL) throw new Error("Usage: npm run bfcl -- FOLDER MODEL BASE-URL [--cases N] [--embedded GGUF]");

/** Each arm checks arguments, tells the model what was wrong, and stops after the first reply whose calls ran. */
type Arm = (question: Question, ran: Record<string, unknown>[]) => Promise<unknown>;
const MAX_REQUESTS = 2;
const MAX_TOKENS = 160;

const server = createOpenAICompatible({ name: "server", baseURL });
const aiSdk: Arm = ({ text, tool: { name, description, parameters } }, ran) =>
  generateText({
    model: server(modelId),
    prompt: text,
    temperature: 0,
    maxRetries: 0,
    maxOutputTokens: MAX_TOKENS,
    stopWhen: [stepCountIs(MAX_REQUESTS), () => ran.length > 0],
    tools: {
      [name]: tool({
        description,
        // Checked by Zod, but passed on as it came: some of the data's defaults are of the wrong type.
        inputSchema: jsonSchema(parameters, {
          validate(value) {
            const { error } = z.fromJSONSchema(parameters).safeParse(value);
            return error ? { success: false, error } : { success: true, value };
          },
        }),
        execute: async (args) => (ran.push(args as Record<string, unknown>), "Done."),
      }),
    },
  });

const llmethod =
  (model: Model): Arm =>
  ({ text, tool }, ran) => {
    const run: Run<unknown> = task(text, {
      model,
      temperature: 0,
      maxTokens: MAX_TOKENS,
      maxSteps: MAX_REQUESTS,
      tools: [defineTool({ ...tool, run: (args) => void ran.push(args) })],
      onEvent: Object.assign(
        ({ type }: { type: string }) => type === "modelStart" && ran.length > 0 && run.abort(),
        { live: false },
      ),
    });
    return run;
  };

/** Only the calls are judged, however the run ends. A server that cannot be reached must not pass for a result. */
function judged(error: { code?: string; status?: number; statusCode?: number }): string {
  const ended = ["aborted", "limit", "truncated", "invalid_output"].includes(error.code ?? "");
  if (ended || (error.status ?? error.statusCode) === 500) return String(error);
  throw error;
}

const arms = Object.entries({
  "AI SDK": aiSdk,
  llmethod: llmethod(openai(modelId, { baseURL })),
  ...(values.embedded && { embedded: llmethod(local(values.embedded)) }),
}).map(([name, ask]) => ({
  name,
  ask,
  failed: [] as boolean[],
  silent: 0,
}));

for (const question of sample(questionsOf(folder), Number(values.cases), ({ category }) => category)) {
  for (const arm of arms) {
    const ran: Record<string, unknown>[] = [];
    const ending = await arm.ask(question, ran).then(() => "answered", judged);
    const right = isRight(ran, question.answers);
    arm.failed.push(!right);
    if (ran.length === 0) arm.silent++;
    console.error(
      arm.name,
      question.id,
      right ? "pass" : "FAIL",
      ran.length > 0 ? JSON.stringify(ran) : ending,
    );
  }
}
for (const { name, failed, silent } of arms) {
  const count = failed.filter(Boolean).length;
  console.log(
    `${name}: ${count} of ${failed.length} failed (${silent} with no call, ${count - silent} with wrong ones)`,
  );
}
for (const { name, failed } of arms.slice(1)) {
  console.log(`${name}: ${failureRatio(failed, arms[0].failed)} of the AI SDK's failures`);
}
