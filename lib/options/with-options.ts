import type { Frame } from "../run/context";
import { receiverOf, withLayers, type Receiver } from "../views/view";
import type { Layer, Options } from "./options";
import { checkOptions } from "./table";

/**
 * A view of `instance` with the same type. Its options reach the `@llm` calls that are made on it, and those that
 * its methods make on `this`. The instance itself is unchanged.
 */
export function withOptions<T extends object>(instance: T, options: Options): T {
  return withLayers(instance, checkOptions(options, "withOptions"));
}

/** The instance behind a view, and the view's options. Anything else stands for itself. */
export const unwrap = receiverOf as (target: object) => Receiver<Layer, Frame>;
