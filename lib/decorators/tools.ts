import { LlmethodError } from "../errors";
import { memo } from "../memo";
import type { ToolDefinition } from "../models/model";
import type { ToolSource } from "../options/options";
import { unwrap } from "../options/with-options";
import { Tool, type ToolContext, type ToolParts } from "../tool/tool";
import { NO_TOOLS, ToolSet } from "../tool/toolset";
import type { Signature } from "../schema/signature";
import { isObjectOrFunction } from "../views/hidden-field";
import { compiled } from "./compiled";
import { toolDescription } from "./prompt";
import { membersOf, type Member } from "./members";

/** The method whose tools are being chosen. */
interface Caller {
  instance: object;
  name: string;
}

function withContext({ parameters }: Signature, args: unknown[], context: ToolContext): unknown[] {
  const filled = [...args];
  for (const [index, { schema }] of parameters.entries()) if (!schema) filled[index] = context;
  return filled;
}

/** What a method returned, or for a stream the promise of all its text or items. */
export function wholeResult(returned: unknown, delivery: Signature["delivery"]): unknown {
  const isStream = delivery === "text" || delivery === "items";
  return isStream ? collect(returned as AsyncIterable<unknown>, delivery) : returned;
}

async function collect(stream: AsyncIterable<unknown>, delivery: "text" | "items"): Promise<unknown> {
  const pieces: unknown[] = [];
  for await (const piece of stream) pieces.push(piece);
  return delivery === "text" ? pieces.join("") : pieces;
}

function refuseReferences(): never {
  throw new LlmethodError(
    "setup",
    "it has a Ref or Quote parameter, which only an @llm method or a task can check. Offer it to one of those, or declare the plain type.",
  );
}

/** The parts of a method's tool that are the same for every instance. */
const sharedParts = memo(({ name, signature, tool: options = {} }: Member) => ({
  ...options,
  name: options.name ?? name,
  description: options.description ?? toolDescription(signature),
  arguments: compiled(signature).toolArguments,
  result: compiled(signature)[signature.classes ? "sentValue" : "value"],
  full: signature.classes && options.handoff ? compiled(signature).reply : undefined,
  injects: signature.parameters.flatMap(({ injects }) => injects ?? []),
}));

const definitions = new WeakMap<Member, ToolDefinition>();

/** All instances share one definition, so that a provider serialises it once, and not for each new instance. */
class MethodTool extends Tool {
  constructor(
    private readonly member: Member,
    own: Omit<ToolParts, "name" | "arguments">,
  ) {
    // Not a spread, which is slow in Node 20 when more properties follow.
    super(Object.assign({}, sharedParts(member), own));
  }

  override get definition(): ToolDefinition {
    if (!definitions.has(this.member)) definitions.set(this.member, super.definition);
    return definitions.get(this.member)!;
  }
}

/** `target` may be a view, whose options then apply to the tool. */
function methodTool(target: object, member: Member): Tool {
  const { name, signature } = member;
  const confirm = member.tool?.confirm;
  const { instance } = unwrap(target);
  const { delivery, className } = signature;
  function run(args: unknown[], context: ToolContext): unknown {
    // By name, so that overrides and other decorators apply.
    const self = context.nest(target) as Record<string, (...args: unknown[]) => unknown>;
    const value = self[name]!(...withContext(signature, args, context));
    return wholeResult(value, delivery);
  }
  return new MethodTool(member, {
    owner: instance,
    confirm:
      typeof confirm === "function"
        ? (args, context) => confirm.apply(context.nest(target), withContext(signature, args, context))
        : confirm,
    run: signature.refers?.parameters ? refuseReferences : run,
    refers: signature.refers?.parameters && { signature, run },
    delegate:
      (member.llm || member.human) && !member.overridden
        ? (job) => job.owner === instance && job.name === `${className}.${name}`
        : undefined,
  });
}

interface Bound {
  members: ReadonlyMap<string, Member>;
  /** By method name. */
  tools: Map<string, Tool>;
  /** What each `@llm` method is offered by default. */
  offers: Map<string, ToolSet>;
}

const bound = new WeakMap<object, Bound>();

function boundTo(source: object): Bound {
  const { instance, layers } = unwrap(source);
  const target = layers.length > 0 ? source : instance;
  const members = membersOf(instance);
  let entry = bound.get(target);
  if (entry?.members !== members) {
    entry = { members, tools: new Map(), offers: new Map() };
    for (const member of members.values())
      if (member.tool) entry.tools.set(member.name, methodTool(target, member));
    bound.set(target, entry);
  }
  return entry;
}

/** The `@tool` methods of an instance or a view, by method name. */
export function toolsOf(source: object): ReadonlyMap<string, Tool> {
  return boundTo(source).tools;
}

/** What the method `name` is offered if it has no `tools` option: the instance's other tools. */
export function defaultTools(instance: object, name: string): ToolSet {
  const { tools, offers } = boundTo(instance);
  if (tools.size === 0) return NO_TOOLS;
  let offer = offers.get(name);
  if (!offer) offers.set(name, (offer = resolveTools([instance], { instance, name })));
  return offer;
}

function expand(source: ToolSource, caller: Caller | undefined): Tool[] {
  if (source instanceof Tool) return [source];
  if (typeof source === "string") {
    const own = caller ? toolsOf(caller.instance) : new Map<string, Tool>();
    const tool = own.get(source) ?? [...own.values()].find(({ name }) => name === source);
    if (!tool) {
      const offer =
        own.size > 0
          ? `Its @tool methods are: ${[...own.keys()].join(", ")}.`
          : "Mark it @tool(), or pass the object that has it.";
      throw new LlmethodError(
        "setup",
        `"tools" names "${source}", which is not a @tool method of this instance. ${offer}`,
      );
    }
    return tool === own.get(caller!.name) ? [] : [tool];
  }
  const methods = isObjectOrFunction(source) ? toolsOf(source) : new Map<string, Tool>();
  if (methods.size > 0) {
    const itself = caller?.instance === unwrap(source).instance ? methods.get(caller.name) : undefined;
    return [...methods.values()].filter((tool) => tool !== itself);
  }
  if (isObjectOrFunction(source) && Symbol.iterator in source) {
    return [...(source as Iterable<ToolSource>)].flatMap((each) => expand(each, caller));
  }
  if (source === caller?.instance) return [];
  const what =
    typeof source === "function"
      ? `the function or class ${source.name}`
      : isObjectOrFunction(source)
        ? `a ${source.constructor?.name}`
        : String(source);
  throw new LlmethodError(
    "setup",
    `"tools" has ${what}, which has no @tool methods. Pass an instance of a decorated class, or wrap a function with defineTool.`,
  );
}

/** Lists of tools that were seen before, by their first tool, so that an equal list gives the same set. */
const recent = new WeakMap<Tool, ToolSet[]>();
const RECENT_SETS = 8;

/** The tools that a `tools` list stands for. No method is offered to itself. */
export function resolveTools(sources: Iterable<ToolSource>, caller?: Caller): ToolSet {
  const tools = expand(sources, caller);
  const [first] = tools;
  if (!first) return NO_TOOLS;
  const sets = recent.get(first) ?? [];
  const same = sets.find(
    (set) => set.tools.length === tools.length && set.tools.every((tool, index) => tool === tools[index]),
  );
  if (same) return same;
  const set = new ToolSet(tools);
  recent.set(first, [set, ...sets].slice(0, RECENT_SETS));
  return set;
}
