import { z } from "zod";

const schema = z.object({ id: z.number() });
const instructions = "Give the document's id.";

/** Each gives a function that makes one call. `maxRetries` is undefined for the library's default. */
export const peers = {
  async "ai-sdk"(baseURL, maxRetries) {
    const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
    const { generateText, Output } = await import("ai");
    const provider = createOpenAICompatible({
      name: "bench",
      baseURL,
      apiKey: "key",
      supportsStructuredOutputs: true,
    });
    const settings = {
      model: provider("bench"),
      instructions,
      output: Output.object({ schema }),
      maxRetries,
    };
    return async (prompt) => (await generateText({ ...settings, prompt })).output;
  },

  async langchain(baseURL, maxRetries) {
    const { ChatOpenAI } = await import("@langchain/openai");
    const model = new ChatOpenAI({ model: "bench", apiKey: "key", configuration: { baseURL }, maxRetries });
    const structured = model.withStructuredOutput(schema, { method: "jsonSchema" });
    return (content) =>
      structured.invoke([
        { role: "system", content: instructions },
        { role: "user", content },
      ]);
  },
};
