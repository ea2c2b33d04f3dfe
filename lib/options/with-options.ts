import type { Frame } from "../run/context";
import { receiverOf, SUPERSEDES, withLayers, type Receiver } from "../views/view";
import type { Layer, Options } from "./options";
import { checkOptions, OPTIONS } from "./table";

/**
 * A view of `instance` with the same type. Its options reach the `@llm` calls that are made on it, and those that
 * its methods make on `this`. The instance itself is unchanged.
 */
export function withOptions<T extends object>(instance: T, options: Options): T {
  const layer = checkOptions(options, "withOptions");
  return withLayers(instance, Object.assign(layer, { [SUPERSEDES]: supersedes }));
}

/** A key stays with the model and the server that it was given for, so those must be the same. */
function supersedes(this: Options, earlier: Options): boolean {
  return (Object.keys(earlier) as (keyof Options)[]).every((key) => {
    const replaced = this[key] !== undefined && !OPTIONS[key].merge && key !== "model" && key !== "baseURL";
    const sameServer =
      key !== "apiKey" || (key in this && this.model === earlier.model && this.baseURL === earlier.baseURL);
    return sameServer && (replaced || this[key] === earlier[key]);
  });
}

/** The instance behind a view, and the view's options. Anything else stands for itself. */
export const unwrap = receiverOf as (target: object) => Receiver<Layer, Frame>;
