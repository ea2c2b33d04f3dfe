import type { Resolved } from "../decorators/decorators";
import { membersOf, type Member } from "../decorators/members";
import { unwrap } from "../options/with-options";
import { refuse } from "../errors";
import type { ToolContext } from "../tool/tool";

export type MethodName<T> = {
  [K in keyof T]-?: T[K] extends (...args: never[]) => unknown ? K : never;
}[keyof T] &
  string;

/** By its marker, so that neither `any` nor a type of the same shape passes for one. */
type IsContext<P> = 0 extends 1 & P
  ? false
  : P extends ToolContext
    ? "~llmethod" extends keyof P
      ? true
      : false
    : false;

/** A list without a context is kept as it is, and so keeps the names of its parameters. */
type Visible<Args extends unknown[]> = true extends { [I in keyof Args]-?: IsContext<Args[I]> }[number]
  ? Args extends [infer First, ...infer Rest]
    ? [...(true extends IsContext<First> ? [] : [First]), ...Visible<Rest>]
    : Args extends [(infer First)?, ...infer Rest]
      ? true extends IsContext<First>
        ? Visible<Rest>
        : [First?, ...Visible<Rest>]
      : never
  : Args;

/** A method's arguments, without any `ToolContext`. */
export type ArgsOf<T, K extends keyof T> = T[K] extends (...args: infer Args) => unknown
  ? Visible<Args>
  : never;

/** A method's whole result: for a stream, all of its text or items. */
export type ValueOf<T, K extends keyof T> = T[K] extends (...args: never[]) => infer Result
  ? Resolved<Result>
  : never;

/** The method of that name, which must have that decorator. `place` names the caller's step in an error. */
export function memberOf(target: object, name: string, kind: "llm" | "tool", place: string): Member {
  const members = membersOf(unwrap(target).instance);
  const member = members.get(name);
  if (member?.[kind]) return member;
  const names = [...members.values()].filter((each) => each[kind]).map((each) => each.name);
  const none =
    typeof target === "function" ? "Pass an instance, and not its class." : "The instance has none.";
  const offer = names.length > 0 ? `Those are: ${names.join(", ")}.` : none;
  refuse(place, `${JSON.stringify(name)} is not a @${kind}() method. ${offer}`);
}

/** Arguments as the method takes them, with a gap for each `ToolContext`. */
export function positional({ signature }: Member, args: readonly unknown[]): unknown[] {
  const spread = [...args];
  for (const [index, { schema }] of signature.parameters.entries()) {
    if (!schema && index < spread.length) spread.splice(index, 0, undefined);
  }
  return spread;
}

/** A direct call may pass more, as `items.map(method)` does. In written data, a surplus argument is a mistake. */
export function checkArgumentCount({ signature }: Member, args: readonly unknown[], place: string): void {
  const visible = signature.parameters.filter(({ schema }) => schema);
  if (visible.at(-1)?.rest || args.slice(visible.length).every((arg) => arg === undefined)) return;
  const names = visible.map(({ name }) => name).join(", ");
  refuse(place, `it has ${args.length} arguments, and the method takes ${visible.length} (${names}).`);
}
