import "reflect-metadata/lite";
import type { Options } from "../options/options";
import type { ToolOptions } from "../tool/tool";
import type { Signature } from "../schema/signature";
import { markDecorated } from "../views/classes";

/** One method of one class, and what its decorators said. */
export interface Declaration {
  readonly name: string;
  readonly signature: Signature;
  tool?: ToolOptions;
  llm?: Options;
  human?: { sensitive?: boolean };
}

/** A method as an instance has it, after inheritance. */
export interface Member extends Declaration {
  /** An override without decorators stands between the caller and the declared method. */
  readonly overridden: boolean;
  /** The declarations that this one replaced, which `super` still reaches. */
  readonly inherited: Declaration[];
}

// Keyed by class and name, not by function: another decorator may wrap the method, and a subclass replace it.
const DECLARATIONS = Symbol.for("llmethod.declarations");

let known = new WeakMap<object, ReadonlyMap<string, Member>>();

let refersToArguments = false;

/** Whether any method so far has a `Ref` or `Quote` parameter, and so might be offered to any call as a tool. */
export const hasReferringTool = (): boolean => refersToArguments;

/** `home` is a prototype, or a class for static methods. Declarations come base class first. */
export function declare(home: object, declaration: Declaration): void {
  const declared = (Reflect.getOwnMetadata(DECLARATIONS, home) ?? []) as Declaration[];
  Reflect.defineMetadata(DECLARATIONS, [...declared, declaration], home);
  markDecorated(home);
  refersToArguments ||= Boolean(declaration.signature.refers?.parameters);
  known = new WeakMap();
}

/** The same for all instances of a class. */
function homeOf(instance: object): object {
  return typeof instance === "function"
    ? instance
    : ((Object.getPrototypeOf(instance) as object | null) ?? instance);
}

/** The decorated methods of an instance or a class, inherited ones too, by name. */
export function membersOf(instance: object): ReadonlyMap<string, Member> {
  const home = homeOf(instance);
  let members = known.get(home);
  if (!members) known.set(home, (members = collectMembers(home)));
  return members;
}

function collectMembers(home: object): Map<string, Member> {
  const chain: object[] = [];
  for (let link: object | null = home; link; link = Object.getPrototypeOf(link) as object | null)
    chain.unshift(link);
  const declarations = new Set(
    chain.flatMap((link) => (Reflect.getOwnMetadata(DECLARATIONS, link) ?? []) as Declaration[]),
  );
  const members = new Map<string, Member>();
  const classes = new Map<string, Set<string>>();
  for (const declaration of declarations) {
    const { name, signature } = declaration;
    const declaring = (classes.get(name) ?? new Set<string>()).add(signature.className);
    classes.set(name, declaring);
    const earlier = members.get(name);
    // A decorated override is a new method, but what was a tool stays one, with its `confirm` unless it says otherwise.
    const kept = earlier?.signature.className === signature.className ? earlier : { tool: earlier?.tool };
    const tool = declaration.tool ? { confirm: kept.tool?.confirm, ...declaration.tool } : kept.tool;
    const overridden = chain.filter((link) => Object.hasOwn(link, name)).length > declaring.size;
    const inherited = earlier ? [earlier, ...earlier.inherited] : [];
    members.set(name, { ...kept, ...declaration, tool, overridden, inherited });
  }
  return members;
}
