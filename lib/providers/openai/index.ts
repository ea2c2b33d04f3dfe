import type { Model } from "../../models/model";
import type { HostedOptions, OwnClient, SdkClient, Vendor } from "../http/access";
import { hostedModel } from "../http/hosted";

export interface OpenAIOptions extends HostedOptions {
  /** Defaults to `responses` on OpenAI's own host, and to `chat` (Chat Completions) on any other. */
  api?: "responses" | "chat";
  /** Your own `OpenAI` or `AzureOpenAI` client. It brings its own key, URL and other connection settings. */
  client?: SdkClient & { readonly chat: object };
}

export const OPENAI: Vendor<OpenAIOptions> = {
  name: "openai",
  defaultModel: "gpt-6-luna",
  baseURL: "https://api.openai.com/v1",
  hosts: /^https:\/\/([a-z]+\.)?api\.openai\.com(\/|$)/,
  foreignKeys: /^sk-ant-/,
  variables: {
    keys: ["OPENAI_API_KEY"],
    baseURL: "OPENAI_BASE_URL",
    headers: "OPENAI_CUSTOM_HEADERS",
    others: ["OPENAI_ORG_ID", "OPENAI_PROJECT_ID"],
  },
  listing: { path: "/models", cursor: "after" },
  api: ({ api }, official) => ((api ? api === "responses" : official) ? "openai-responses" : "openai-chat"),
  createClient(settings, trusted): OwnClient {
    const { newClient } = require("./client") as typeof import("./client");
    return newClient({
      ...settings,
      adminAPIKey: null,
      ...(!trusted && { organization: null, project: null }),
    });
  },
  resource(client, api) {
    const { chat, responses } = client as import("openai/client").OpenAI;
    return api === "openai-chat" ? chat.completions : responses;
  },
};

/** A model at OpenAI, or on any server compatible with it. */
export function openai(id?: string, options: OpenAIOptions = {}): Model {
  return hostedModel({ vendor: OPENAI, id, options });
}
