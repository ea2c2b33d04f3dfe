import type { Api, ApiName } from "./api";

/** A program seldom uses more than one API, and should not pay for loading the others. */
export function loadApi(name: ApiName): Api {
  if (name === "anthropic")
    return (require("../anthropic/messages") as typeof import("../anthropic/messages")).messages;
  if (name === "openai-responses")
    return (require("../openai/responses") as typeof import("../openai/responses")).responses;
  return (require("../openai/chat") as typeof import("../openai/chat")).chat;
}
