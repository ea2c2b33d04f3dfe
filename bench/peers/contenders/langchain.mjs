import { JsonOutputParser } from "@langchain/core/output_parsers";
import { ChatOpenAI } from "@langchain/openai";
import { listSchema, reportSchema, zodTools } from "../schemas.mjs";
import { words } from "../works.mjs";

const modelAt = (baseURL) => new ChatOpenAI({ model: "bench", apiKey: "key", configuration: { baseURL } });
const messages = (system, question) => [
  { role: "system", content: system },
  { role: "user", content: question },
];

export async function report(work, baseURL) {
  const model = modelAt(baseURL);
  if (work.tools === 0) {
    const structured = model.withStructuredOutput(reportSchema, { method: "jsonSchema" });
    return (question) => structured.invoke(messages(words.instructions, question));
  }
  const { createAgent, providerStrategy, tool } = await import("langchain");
  const agent = createAgent({
    model,
    tools: zodTools(work).map(({ run, ...about }) => tool(run, about)),
    responseFormat: providerStrategy(reportSchema),
  });
  return async (question) =>
    (await agent.invoke({ messages: messages(words.instructions, question) }, { recursionLimit: 300 }))
      .structuredResponse;
}

export function list(work, baseURL) {
  // `withStructuredOutput` gives only the final value. This parser gives partial ones, unchecked.
  const json_schema = { name: "list", schema: listSchema.toJSONSchema() };
  const structured = modelAt(baseURL)
    .withConfig({ response_format: { type: "json_schema", json_schema } })
    .pipe(new JsonOutputParser());
  return async (question, onPartial) => {
    let last;
    for await (const partial of await structured.stream(messages(words.list, question)))
      onPartial((last = partial));
    return listSchema.parse(last);
  };
}
