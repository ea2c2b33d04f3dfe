// The route that the AI SDK's docs give. It keeps no history, and its stream cannot be joined again.
import { json } from "node:stream/consumers";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { getRequestListener } from "@hono/node-server";
import { convertToModelMessages, streamText } from "ai";
import { listen } from "./listen.mjs";

const [baseURL, pipe] = process.argv.slice(2);
const model = createOpenAICompatible({ name: "bench", baseURL, apiKey: "key" })("bench");

const answer = async ({ messages }) =>
  streamText({ model, system: "Answer the user.", messages: await convertToModelMessages(messages) });

listen(
  pipe
    ? async (request, response) => (await answer(await json(request))).pipeUIMessageStreamToResponse(response)
    : getRequestListener(async (request) => (await answer(await request.json())).toUIMessageStreamResponse()),
);
