// Which tools of a large set a request has. The list changes as seldom as it can, since the provider's cache
// begins with it.
import { memo } from "../../memo";
import type { ToolDefinition } from "../../models/model";
import type { Request, RunContext } from "../../run/middleware";
import { withoutOpaque } from "../opaque";
import type { State } from "../../run/state";
import { userArgumentsCodec } from "../../schema";
import type { ArgumentsCodec } from "../../schema/codec/codec";
import { Tool } from "../../tool/tool";
import { freeName } from "../../tool/toolset";
import { valuesAsText } from "../../word-index";
import { settingsOf, type CompactOptions } from "../compact/options";
import { knownWindow, tokensOfTool } from "../size";
import { bestMatches } from "./catalogue";
import { CHANGED, isTooMany, MAX_TOOLS } from "./limits";

const MEMORY = "llmethod.toolSearch";

/** How many tools a search gives: at least `least`, and up to `most` while they fit in `tokens`. */
interface Amount {
  least: number;
  most: number;
  tokens: number;
}

const AT_FIRST: Amount = { least: 5, most: 30, tokens: 3_700 };
const WHEN_ASKED: Amount = { least: 3, most: 8, tokens: 2_000 };
/** A chat's turn keeps the tools of the last turn if they include this many of its best matches. */
const MUST_HAVE = 3;
/** Room for `find_tools`, and for the tools that other middleware adds. */
const SPARE_PLACES = 8;
/** The share of a request's budget that the tools which were found may take. */
const FOUND_SHARE = 0.25;
const MAX_NAMES_LISTED = 60;

/** `found` has the names of the tools on offer, the oldest first. A chat carries it from turn to turn. */
type Memory = { found: string[] };

interface Scratch {
  finder?: Tool;
  /** The newest list that was made, and what it was made from. */
  last?: { given: Request["tools"]; found: string[]; tools: Request["tools"] };
  /** Whether any of the first `count` messages has thinking data. */
  thinking?: { count: number; any: boolean };
}

const scratchOf = memo((_state: State): Scratch => ({}));

/** The tokens that a whole request may take. */
function tokenLimitOf(run: RunContext<CompactOptions>): number {
  return Math.min(knownWindow(run.model), settingsOf(run.options).atTokens ?? Infinity);
}

/** The tools that are always sent: hosted ones, and the instance's own unless they alone are too many. */
function alwaysSent({
  conversation: { tools },
  instance: owner,
  options: { toolChoice },
}: RunContext): Set<string> {
  const own = tools.tools
    .filter(({ parts }) => owner && parts.owner === owner)
    .map((tool) => tool.definition);
  const hosted = tools.definitions.filter((tool) => tool.hosted);
  const names = [...(isTooMany(own, SPARE_PLACES + AT_FIRST.most) ? [] : own), ...hosted].map(
    ({ name }) => name,
  );
  return new Set(typeof toolChoice === "object" ? [...names, toolChoice.name] : names);
}

function within(tools: ToolDefinition[], { least, most, tokens }: Amount, run: RunContext): string[] {
  let room = Math.min(tokens, tokenLimitOf(run) / 6);
  return tools
    .filter((tool, index) => (room -= tokensOfTool(tool)) >= 0 || index < least)
    .slice(0, most)
    .map(({ name }) => name);
}

/** The tools that match the call's arguments, and then those that match its instructions. */
function firstChoice(request: Request, run: RunContext, always: Set<string>): string[] {
  const { liveState: state, conversation } = run;
  const usable = (name: string): boolean => !always.has(name) && conversation.tools.get(name) !== undefined;
  const search = (query: string): ToolDefinition[] =>
    bestMatches(conversation.tools.definitions, query, AT_FIRST.most, usable);
  const matches = search(valuesAsText(state.args.json));
  const before = (state.memory[MEMORY] as Memory | undefined)?.found.filter(usable);
  if (before && matches.slice(0, MUST_HAVE).every(({ name }) => before.includes(name))) return before;

  // "Do that again" matches nothing, and needs the tool that was called last.
  const called = state.messages.flatMap((message) => (message.role === "tool" ? message.name : [])).reverse();
  const recent = [...new Set(called)].filter(usable).slice(0, WHEN_ASKED.most);
  const best = within([...new Set([...matches, ...search(request.system)])], AT_FIRST, run);
  return [...new Set([...best.reverse(), ...recent])];
}

/** Of a request's tools, those that are always sent or were found, and the tool that finds more. */
export function fewerTools(request: Request, run: RunContext): Request["tools"] {
  const { liveState: state, conversation } = run;
  const { tools: given } = request;
  // A summary has no tools, nor has a repair that enforces the result's schema.
  if (given.length === 0) return given;
  if (state.memory[CHANGED] === undefined) setFound(state, firstChoice(request, run, alwaysSent(run)));
  const { found } = state.memory[MEMORY] as Memory;
  const scratch = scratchOf(state);
  if (scratch.last?.given === given && scratch.last.found === found) return scratch.last.tools;

  const always = alwaysSent(run);
  const finder = finderOf(run).definition;
  const isKept = (name: string): boolean => always.has(name) || !conversation.tools.get(name);
  const kept = given.filter(({ name }) => isKept(name) && name !== finder.name);
  const others = new Map(given.filter(({ name }) => !isKept(name)).map((tool) => [tool.name, tool]));
  const chosen = found.flatMap((name) => others.get(name) ?? []);
  chosen.splice(0, kept.length + 1 + chosen.length - MAX_TOOLS);
  const hidesAny = kept.length + chosen.length < given.length;
  scratch.last = { given, found, tools: [...kept, ...(hidesAny ? [finder] : []), ...chosen] };
  return scratch.last.tools;
}

function setFound(state: State, found: string[]): void {
  state.memory[MEMORY] = { found };
  state.memory[CHANGED] = state.messages.length;
}

/** Thinking data is signed for the tools of its request, so what came before they last changed is left out too. */
export function withFewerTools(request: Request, run: RunContext): Request {
  const { liveState: state } = run;
  const tools = fewerTools(request, run);
  const count = Math.min((state.memory[CHANGED] ?? 0) as number, state.messages.length);
  const scratch = scratchOf(state);
  if (scratch.thinking?.count !== count)
    scratch.thinking = { count, any: state.messages.slice(0, count).some((message) => "opaque" in message) };
  if (!scratch.thinking.any) return { ...request, tools };
  // Compaction may have left out old messages, so the newer ones are counted from the end.
  const older = request.messages.length - (state.messages.length - count);
  const messages = request.messages.map((message, index) =>
    index < older ? withoutOpaque(message) : message,
  );
  return { ...request, messages, tools };
}

let query: ArgumentsCodec | undefined;

export function finderOf(run: RunContext): Tool {
  const { liveState: state, conversation } = run;
  return (scratchOf(state).finder ??= new Tool({
    name: freeName("find_tools", conversation.tools.names),
    description:
      "Searches for further tools. If none of the listed tools suits a job, call this before you give up.",
    readOnly: true,
    arguments: (query ??= userArgumentsCodec({
      type: "object",
      properties: { query: { type: "string", description: "What the tool should do, or its name." } },
      required: ["query"],
      additionalProperties: false,
    })),
    run: ([args]) => findTools((args as { query: string }).query, run),
  }));
}

function findTools(text: string, run: RunContext): string {
  const { liveState: state, conversation } = run;
  const matches = bestMatches(conversation.tools.definitions, text, WHEN_ASKED.most);
  const names = within(matches, WHEN_ASKED, run);
  if (names.length === 0) {
    // The query may be in another language than the descriptions, so the model is shown the words that they use.
    const { names: all } = conversation.tools;
    const every = Math.ceil(all.length / MAX_NAMES_LISTED);
    const sample = all.filter((_, index) => index % every === 0);
    return `No tool matches. Search for other words, or for a name such as: ${sample.join(", ")}.`;
  }

  const always = alwaysSent(run);
  const { found: before } = state.memory[MEMORY] as Memory;
  const added = names.filter((name) => !always.has(name) && !before.includes(name));
  if (added.length > 0) {
    const found = [...before, ...added];
    const definitions = (): ToolDefinition[] =>
      found.flatMap((name) => conversation.tools.get(name)?.definition ?? []);
    // The oldest make room, and can be found again.
    for (const name of before) {
      if (!isTooMany(definitions(), always.size + SPARE_PLACES, tokenLimitOf(run) * FOUND_SHARE)) break;
      if (!names.includes(name)) found.splice(found.indexOf(name), 1);
    }
    setFound(state, found);
  }
  return `You can now call: ${names.join(", ")}.`;
}
