import { LlmethodError } from "../../errors";
import { objectId, withIdentity } from "../../models/identity";
import { memo } from "../../memo";
import type { Model } from "../../models/model";
import { credentialsOf, endpointOf } from "./config";
import type { AiSdkModel } from "./types";

const VERSIONS = ["v2", "v3", "v4"];

export function isAiSdkModel(value: unknown): value is AiSdkModel {
  const { specificationVersion, doGenerate } = Object(value) as Partial<AiSdkModel>;
  return typeof specificationVersion === "string" && typeof doGenerate === "function";
}

/** An AI SDK language model as a `Model`. The same one always gives the same `Model`. */
export const fromAiSdk = memo((source: AiSdkModel): Model => {
  const id = `${source.provider}:${source.modelId}`;
  if (!VERSIONS.includes(source.specificationVersion)) {
    throw new LlmethodError(
      "setup",
      `${id} follows version ${source.specificationVersion} of the AI SDK's specification, and llmethod knows ` +
        `${VERSIONS.join(", ")}. Upgrade its provider package, or llmethod.`,
    );
  }
  const model: Model = {
    id,
    get endpoint() {
      return endpointOf(source);
    },
    reply: async (request) => (require("./reply") as typeof import("./reply")).reply(source, model, request),
  };
  return withIdentity(model, () => credentialsOf(source) ?? objectId(source));
});
