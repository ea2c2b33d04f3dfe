// Which tools of a large set a request has. The list changes as seldom as it can, since the provider's cache
// begins with it.
import { memo } from "../../models/memo";
import type { ToolDefinition } from "../../models/model";
import type { Request, RunContext } from "../../run/middleware";
import { withoutOpaque } from "../opaque";
import type { State } from "../../run/state";
import { userArgumentsCodec } from "../../schema";
import type { ArgumentsCodec } from "../../schema/codec/codec";
import { Tool } from "../../tool/tool";
import { freeName } from "../../tool/toolset";
import { textOf } from "../../word-index";
import { knownWindow, tokensOfTool } from "../size";
import { searchOf } from "./catalogue";
import { isTooMany } from "./limits";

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

/** `found` has the names of the tools on offer, the oldest first. A chat carries it from turn to turn. */
type Memory = { found: string[] };

/** How many messages the run had when the list last changed. A chat does not carry this. */
const CHANGED = "llmethod.toolSearch.changed";

const scratchOf = memo(
  (
    _state: State,
  ): { finder?: Tool; last?: { given: Request["tools"]; found: string[]; tools: Request["tools"] } } => ({}),
);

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
  let room = Math.min(tokens, knownWindow(run.model) / 6);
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
    searchOf(conversation.tools)(query, AT_FIRST.most, ({ name }) => usable(name));
  const matches = search(textOf(state.args.json));
  const before = (state.memory[MEMORY] as Memory | undefined)?.found.filter(usable);
  if (before && matches.slice(0, MUST_HAVE).every(({ name }) => before.includes(name))) return before;

  // "Do that again" matches nothing, and needs the tool that was called last.
  const called = request.messages
    .flatMap((message) => (message.role === "tool" ? message.name : []))
    .reverse();
  const recent = [...new Set(called)].filter(usable).slice(0, WHEN_ASKED.most);
  const best = within([...new Set([...matches, ...search(request.system)])], AT_FIRST, run);
  return [...new Set([...best.reverse(), ...recent])];
}

/** The request with only the tools that are always sent or were found, and the tool that finds more. */
export function withFewerTools(request: Request, run: RunContext): Request {
  const { liveState: state, conversation } = run;
  const scratch = scratchOf(state);
  if (state.memory[CHANGED] === undefined) {
    state.memory[MEMORY] = { found: firstChoice(request, run, alwaysSent(run)) };
    state.memory[CHANGED] = state.messages.length;
  }
  // Thinking data is signed for the tools of its request, so what came before they last changed cannot be sent.
  const changed = state.memory[CHANGED] as number;
  const messages = request.messages.map((message, index) =>
    index < changed ? withoutOpaque(message) : message,
  );
  // A repair that enforces the result's schema must have no tools.
  if (request.tools.length === 0) return { ...request, messages };

  const { found } = state.memory[MEMORY] as Memory;
  if (scratch.last?.given !== request.tools || scratch.last.found !== found) {
    const always = alwaysSent(run);
    const kept = request.tools.filter(({ name }) => always.has(name) || !conversation.tools.get(name));
    const chosen = found.flatMap((name) =>
      always.has(name) ? [] : (conversation.tools.get(name)?.definition ?? []),
    );
    const hidesAny = conversation.tools.names.some((name) => !always.has(name) && !found.includes(name));
    const tools = [...kept, ...(hidesAny ? [finderOf(run).definition] : []), ...chosen];
    scratch.last = { given: request.tools, found, tools };
  }
  return { ...request, messages, tools: scratch.last.tools };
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
  const matches = searchOf(conversation.tools)(text, WHEN_ASKED.most, () => true);
  const names = within(matches, WHEN_ASKED, run);
  if (names.length === 0) return "No tool matches. Try other words.";

  const always = alwaysSent(run);
  const { found: before } = state.memory[MEMORY] as Memory;
  const added = names.filter((name) => !always.has(name) && !before.includes(name));
  if (added.length > 0) {
    const found = [...before, ...added];
    const definitions = (): ToolDefinition[] =>
      found.flatMap((name) => conversation.tools.get(name)?.definition ?? []);
    // The oldest make room, and can be found again.
    for (const name of before) {
      if (!isTooMany(definitions(), always.size + SPARE_PLACES)) break;
      if (!names.includes(name)) found.splice(found.indexOf(name), 1);
    }
    state.memory[MEMORY] = { found };
    state.memory[CHANGED] = state.messages.length;
  }
  return `You can now call: ${names.join(", ")}.`;
}
