import { refuse } from "../../errors";
import { checkSettings } from "../../settings";
import { withIdentity } from "../../models/identity";
import type { Model } from "../../models/model";
import { accessOf, envStamp, readEnv, type Access, type Settings, type Vendor } from "./access";
import type { Connection } from "./connection";

/** What a hosted model was made from, so that an option can make the same model with another key. */
export interface Recipe {
  vendor: Vendor;
  id: string | undefined;
  options: Settings;
}

const CONNECTION_SETTINGS = ["apiKey", "baseURL", "headers", "fetch", "maxRetries", "timeoutMs"] as const;

export const recipes = new WeakMap<Model, Recipe>();

/** Reads the environment at each use, since a decorator's model is often made before `.env` is loaded. */
export function hostedModel(recipe: Recipe): Model {
  const { vendor, options, id = vendor.defaultModel } = recipe;
  checkRecipe(vendor, id, options);
  let current: { stamp: string; access: Access; connection?: Connection } | undefined;

  function refresh(): NonNullable<typeof current> {
    const stamp = envStamp(vendor);
    if (current?.stamp !== stamp) current = { stamp, access: accessOf(vendor, options) };
    return current;
  }

  const model: Model = {
    id: `${vendor.name}:${id}`,
    get endpoint() {
      return refresh().access.baseURL;
    },
    async reply(request) {
      const bound = refresh();
      bound.connection ??= new (require("./connection") as typeof import("./connection")).Connection(
        { vendor, id, options },
        bound.access,
      );
      return bound.connection.reply(request);
    },
  };
  recipes.set(model, recipe);
  // A gateway may choose the model or its data by key or header, so one tenant's replies are not another's.
  return withIdentity(model, () => {
    const { apiKey, trusted } = accessOf(vendor, options);
    const { headers, others } = vendor.variables;
    return [apiKey, options.headers, trusted && [headers, ...others].map(readEnv)];
  });
}

function checkRecipe(
  { name, defaultModel }: Vendor,
  id: unknown,
  options: Settings & { api?: unknown },
): void {
  const fail = (problem: string): never => refuse(`${name}()`, problem);
  if (typeof id !== "string" || !id.trim()) {
    fail(`the first argument is the model's id, as in ${name}("${defaultModel}", options).`);
  }
  // With a misspelt baseURL, the key and the conversation would go to the vendor.
  const known = [...CONNECTION_SETTINGS, "client", ...(name === "openai" ? ["api"] : [])];
  checkSettings(`${name}()`, options, known);
  // The SDKs retry until their count is exactly zero.
  const { maxRetries = 0 } = options;
  if (!Number.isInteger(maxRetries) || maxRetries < 0) fail("maxRetries must be a whole number, 0 or more.");
  if (options.apiKey !== undefined && typeof options.apiKey !== "string") fail("apiKey must be a string.");
  if (options.api !== undefined && options.api !== "responses" && options.api !== "chat") {
    fail('api must be "responses" or "chat".');
  }
  const clash = options.client && CONNECTION_SETTINGS.find((setting) => options[setting] !== undefined);
  if (clash) fail(`${clash} cannot be combined with client. Set it on the client itself.`);
}
