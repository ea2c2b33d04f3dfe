import { parseExactObject, type JsonObject } from "../internal";
import { parameterNames, type Link } from "./program";
import { readBindings } from "./reference";

/** What a prompt tool without parameters takes. */
export const DEFAULT_PARAMETER = "defaultPromptParameter";

/** A tool's input is text, which may be a JSON object of arguments. */
export function argumentsOf(input: string): JsonObject {
  return parseExactObject(input) ?? (input ? { input } : {});
}

/** As in GPTScript, a name matches in any letter case. */
export function argumentNamed(args: JsonObject, name: string): unknown {
  if (Object.hasOwn(args, name)) return args[name];
  return Object.entries(args).findLast(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
}

export function inputOf(args: JsonObject): string {
  const plain = args[DEFAULT_PARAMETER];
  return typeof plain === "string" && Object.keys(args).length === 1 ? plain : JSON.stringify(args);
}

export function argumentText(value: unknown): string {
  return typeof value === "string" ? value : value === undefined ? "" : JSON.stringify(value);
}

/**
 * The arguments that a filter's `with` clause gives it. `with *` passes `input` on. `${x}` is read from `input`,
 * or else from `rawInput`, since an input filter may have replaced the caller's arguments with plain text.
 */
export function bindFilter(link: Link, input: string, rawInput: string): JsonObject {
  const both = JSON.stringify({ ...argumentsOf(rawInput), ...argumentsOf(input) });
  return argumentsOf(bind(link, link.args === "*" ? input : both));
}

/** The input that a link's `with` clause makes of its caller's input. Throws if the clause does not fit. */
export function bind({ unit, args }: Link, callerInput: string, undeclaredToo = false): string {
  if (!args) return "";
  if (args === "*") return callerInput;
  const declared = parameterNames(unit);
  // These check their own arguments when called.
  const open = undeclaredToo || unit.body.kind === "builtin" || unit.body.kind === "supplied";
  const given = argumentsOf(callerInput);
  const bound = readBindings(args).map(
    ({ value, parameter = declared.length === 1 ? declared[0] : undefined }) => {
      if (parameter === undefined) throw new Error('name the parameter, as in "with VALUE as PARAMETER"');
      const name = declared.find((each) => each.toLowerCase() === parameter.toLowerCase());
      if (!name && !open)
        throw new Error(`that tool has no parameter "${parameter}". Declare it with Parameter`);
      const filled = value.replace(/\$\{([^${}]+)\}/g, (_, key: string) =>
        argumentText(argumentNamed(given, key)),
      );
      return [name ?? parameter, filled];
    },
  );
  return JSON.stringify(Object.fromEntries(bound));
}
