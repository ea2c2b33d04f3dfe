import { refuse } from "../../errors";
import { checkSettings } from "../../settings";
import { objectId, withIdentity } from "../../models/identity";
import type { Model } from "../../models/model";
import {
  accessOf,
  credentialsOf,
  envStamp,
  readEnv,
  type Access,
  type ModelConfig,
  type Settings,
  type Vendor,
} from "./access";
import type { Connection } from "./connection";

const CONNECTION_SETTINGS = ["apiKey", "baseURL", "headers", "fetch", "maxRetries", "timeoutMs"] as const;

interface Internals {
  config: ModelConfig;
  connect(): Connection;
}

/** Answers only the model that it was made for, so that a copy or a proxy is not taken for that model. */
type Reveal = (model: Model) => Internals | undefined;

const INTERNALS = Symbol("hosted model");

function internalsOf(model: Model): Internals | undefined {
  return (model as { [INTERNALS]?: Reveal })[INTERNALS]?.(model);
}

/** What an `openai()` or `anthropic()` model was made from, so that it can be made again with another key. */
export function configOf(model: Model): ModelConfig | undefined {
  return internalsOf(model)?.config;
}

/** For a batch client: the SDK client of an `openai()` or `anthropic()` model, and its writer and reader. */
export function hostedParts(model: Model): Omit<Connection, "reply"> | undefined {
  return internalsOf(model)?.connect();
}

/** Reads the environment at each use, since a decorator's model is often made before `.env` is loaded. */
export function hostedModel(config: ModelConfig): Model {
  const { vendor, options, id = vendor.defaultModel } = config;
  checkConfig(vendor, id, options);
  let current: { stamp: string; envURL?: string; access: Access; connection?: Connection } | undefined;

  function refresh(): NonNullable<typeof current> {
    const stamp = envStamp(vendor);
    if (current?.stamp !== stamp) {
      current = { stamp, envURL: readEnv(vendor.variables.baseURL), access: accessOf(vendor, options) };
    }
    return current;
  }

  function connect(): Connection {
    const bound = refresh();
    if (bound.connection) return bound.connection;
    const { Connection } = require("./connection") as typeof import("./connection");
    return (bound.connection = new Connection({ vendor, id, options }, bound.access));
  }

  const model: Model = {
    id: `${vendor.name}:${id}`,
    get endpoint() {
      // This is read several times for each request, and depends on only one of the variables.
      const isCurrent = current && current.envURL === readEnv(vendor.variables.baseURL);
      return (isCurrent ? current! : refresh()).access.baseURL;
    },
    get contextWindow() {
      return current?.connection?.window;
    },
    reply: async (request) => connect().reply(request),
  };
  const reveal: Reveal = (asker) => (asker === model ? { config, connect } : undefined);
  Object.defineProperty(model, INTERNALS, { value: reveal });
  // A gateway may choose the model or its data by key or header, so one tenant's replies are not another's.
  // A client or a `fetch` may add credentials that we cannot see, so each of those counts as an account.
  const transport = options.client ?? options.fetch;
  return withIdentity(model, () => [
    credentialsOf(config, accessOf(vendor, options)),
    transport && objectId(transport),
  ]);
}

function checkConfig({ name, defaultModel }: Vendor, id: unknown, options: Settings): void {
  const fail = (problem: string): never => refuse(`${name}()`, problem);
  if (typeof id !== "string" || !id.trim()) {
    fail(`the first argument is the model's id, as in ${name}("${defaultModel}", options).`);
  }
  // With a misspelt baseURL, the key and the conversation would go to the vendor.
  const known = [...CONNECTION_SETTINGS, "client", ...(name === "openai" ? ["api"] : [])];
  checkSettings(`${name}()`, options, known);
  const { maxRetries = 0 } = options;
  if (!Number.isInteger(maxRetries) || maxRetries < 0) fail("maxRetries must be a whole number, 0 or more.");
  if (options.apiKey !== undefined && typeof options.apiKey !== "string") fail("apiKey must be a string.");
  if (options.api !== undefined && options.api !== "responses" && options.api !== "chat") {
    fail('api must be "responses" or "chat".');
  }
  const clash = options.client && CONNECTION_SETTINGS.find((setting) => options[setting] !== undefined);
  if (clash) fail(`${clash} cannot be combined with client. Set it on the client itself.`);
}
