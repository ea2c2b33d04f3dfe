import { LlmethodError } from "../errors";
import { accessOf, createClient } from "../providers/http/access";
import { configOf } from "../providers/http/hosted";
import { resolveModel, type ModelChoice } from "./resolve";

interface Page {
  data: { id: string }[];
  has_more?: boolean;
  last_id?: string | null;
}

/** The models on the server that these options name, each as the `model` option takes it, such as `openai:ID`. */
export async function listModels(...layers: ModelChoice[]): Promise<string[]> {
  const model = resolveModel(layers);
  const config = configOf(model);
  const { explain } = require("../providers/http/explain") as typeof import("../providers/http/explain");
  const { failureOf } = require("../providers/http/failure") as typeof import("../providers/http/failure");
  if (!config) {
    const fix = 'Pass { model: "openai" } or { model: "anthropic" }.';
    throw new LlmethodError("setup", `listModels: ${model.id} has no server to ask. ${fix}`);
  }
  const { vendor, options } = config;
  const access = accessOf(vendor, options);
  const client = options.client ?? createClient(vendor, options, access);

  // Not every version of the SDKs pages on its own, and a server may ignore the cursor.
  const ids = new Set<string>();
  try {
    for (let query = {}, known = -1; ids.size > known;) {
      known = ids.size;
      const body = (await client.get(vendor.listing.path, { query })) as Page | Page["data"];
      // Together sends a bare list.
      const page: Page = Array.isArray(body) ? { data: body } : body;
      for (const { id } of page.data) ids.add(`${vendor.name}:${id}`);
      if (!page.has_more) break;
      query = { [vendor.listing.cursor]: page.last_id ?? page.data.at(-1)?.id };
    }
  } catch (error) {
    throw explain(failureOf(error), { vendor, id: undefined, options, access });
  }
  return [...ids];
}
