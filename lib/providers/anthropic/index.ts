import { missingPeer } from "../../errors";
import type { Model } from "../../models/model";
import type { HostedOptions, OwnClient, SdkClient, Vendor } from "../http/access";
import { hostedModel } from "../http/hosted";

export interface AnthropicOptions extends HostedOptions {
  /** Your own `Anthropic` client, or one for Bedrock or Vertex. It brings its own connection settings. */
  client?: SdkClient & { readonly messages: object };
}

type Sdk = typeof import("@anthropic-ai/sdk");

export const ANTHROPIC: Vendor<AnthropicOptions> = {
  name: "anthropic",
  defaultModel: "claude-haiku-5-5",
  baseURL: "https://api.anthropic.com",
  hosts: /^https:\/\/api\.anthropic\.com(\/|$)/,
  foreignKeys: /^sk-(proj|svcacct|admin)-/,
  variables: {
    keys: ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    baseURL: "ANTHROPIC_BASE_URL",
    headers: "ANTHROPIC_CUSTOM_HEADERS",
    others: [],
  },
  listing: { path: "/v1/models", cursor: "after_id" },
  api: () => "anthropic",
  createClient(settings): OwnClient {
    let sdk: Sdk;
    try {
      sdk = require("@anthropic-ai/sdk") as Sdk;
    } catch (error) {
      throw missingPeer("@anthropic-ai/sdk", "An Anthropic model", error);
    }
    // Our own events feed telemetry, so the SDK's spans would be duplicates.
    return new sdk.Anthropic({ ...settings, openTelemetry: false });
  },
  resource: (client) => (client as InstanceType<Sdk["Anthropic"]>).messages,
};

/** A Claude model, or one on any server that speaks the Messages API. Needs `@anthropic-ai/sdk`. */
export function anthropic(id?: string, options: AnthropicOptions = {}): Model {
  return hostedModel({ vendor: ANTHROPIC, id, options });
}
