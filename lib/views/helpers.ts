import { capture, instanceOf, isView, memberOf, methodOf, passed, storable } from "./view";

/** What the code that transformer/analyser/receivers.ts writes calls. Compiled libraries depend on these names. */
const own = { capture, instanceOf, memberOf, methodOf, passed, storable };
type Helpers = typeof own;

/** Makes the helpers global, because that code can import nothing of its own. */
export function installHelpers(): void {
  const scope = globalThis as { __llmethod?: Helpers };
  // Another copy of llmethod may be loaded too, and each knows only its own views.
  const other = scope.__llmethod;
  const of = (value: unknown): Helpers => (isView(value) ? own : other!);
  const both: Helpers = {
    capture: (self, name) => capture(other!.capture(self, name), name),
    instanceOf: (target) => of(target).instanceOf(target),
    memberOf: (self, ...rest) => of(self).memberOf(self, ...rest),
    methodOf: (self, ...rest) => of(self).methodOf(self, ...rest),
    passed: (self) => of(self).passed(self),
    storable: (value) => storable(other!.storable(value)),
  };
  Object.defineProperty(scope, "__llmethod", { configurable: true, value: other ? both : own });
}
