import { wholeResult } from "./decorators/tools";
import type { Member } from "./decorators/members";
import { refuse } from "./errors";
import { memberOf } from "./fewshot/methods";
import { configured } from "./options/configure";
import type { Layer, Merged, Options } from "./options/options";
import { mergeOptions } from "./options/table";
import { unwrap } from "./options/with-options";

/** An `@llm` method that is to be called on many inputs, each independent of the others. */
export interface RepeatedMethod {
  readonly member: Member;
  /** The options of every call, weakest first, and what they merge to. */
  readonly layers: readonly Layer[];
  readonly options: Merged;
  /** Calls the method on a view of its instance, and gathers a stream. `args` has a gap for each `ToolContext`. */
  call(view: object, args: unknown[]): Promise<unknown>;
}

/** `caller` names the public function in an error, and `inputs` what it calls the method on, such as `rows`. */
export function repeatedMethod(
  target: object,
  name: string,
  given: Options,
  { caller, inputs }: { caller: string; inputs: string },
): RepeatedMethod {
  const member = memberOf(target, name, "llm", caller);
  const layers = [...configured(), member.llm!, ...unwrap(target).layers, given];
  const options = mergeOptions(layers);
  if (options.chat) refuse(caller, `${inputs} cannot share a "chat", in which each would see the others.`);
  return {
    member,
    layers,
    options,
    async call(view, args) {
      const result = (view as Record<string, (...args: unknown[]) => unknown>)[member.name]!(...args);
      return wholeResult(result, member.signature.delivery);
    },
  };
}
