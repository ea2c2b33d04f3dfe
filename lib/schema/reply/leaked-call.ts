/* A server that fails to parse a model's tool call returns it as text. These are the forms that it takes. */

import { isObject } from "../json";
import { introducesExample } from "./doubts";

/** What the chat templates of open models, and the prompts of agent frameworks, put before a call. */
const MARKER = new RegExp(
  [
    String.raw`<(?:\w+:|longcat_)?(?:tool_?calls?|tool_use|use_(?:mcp_)?tool|tool_code|function_?calls?)>`,
    String.raw`<(?:\w+:)?(?:function|invoke|tool_call|tool)(?:=| name=)|<start_function_call>`,
    String.raw`<[|｜](?:tool[_▁]?(?:call|sep)|python_(?:tag|start)|(?:start_action|action_start)|DSML)`,
    String.raw`<\|channel\|>(?:commentary|analysis) to=|\bto=functions\.`,
    String.raw`\[(?:TOOL_CALLS?|TOOL_REQUEST)[\]:]|\bfunctools\[|✿FUNCTION✿`,
  ].join("|"),
  "gi",
);

/** A call of a name, at the start of a line or after a colon: `[get(a=1)]`, `get{"a":1}`, `<get>`, or ReAct's `Action: get`. */
const CALL_LINE = new RegExp(
  [
    String.raw`(?:^[ \t]*|: )\[?(?:print\(|>>>|call:|(?:tool call|calling(?: tool)?):? )?([\w.-]+)(?::\d+)?(?:\(\s*(?:\w+ ?[=:]|["'{)\d])|\s?\{\s*["'}]|\[ARGS\]|\s?<arg_key>)`,
    String.raw`^[ \t]*<([\w.-]+)(?:>\s*[<{]|\s\w+=|\s?/>)`,
    String.raw`^Action: ?([\w.-]+)\s+(?=Action Input:)`,
  ].join("|"),
  "gim",
);

const ENVELOPE_KEYS = ["function", "function_call", "functionCall", "tool_call", "tool_calls", "tool_use"];
const TOOL_KEYS = ["tool", "tool_name", "function", "function_name", "recipient_name"];
const NAME_KEYS = [...TOOL_KEYS, "name", "action"];
const ARGUMENT_KEYS = ["arguments", "parameters", "args", "params", "input", "tool_input", "action_input"];
/** A call has one of these keys, or else a tool's name as its key. */
const NAMING_KEYS = new Set([...ENVELOPE_KEYS, ...NAME_KEYS]);
const CALL_KEYS = [...ENVELOPE_KEYS, ...NAME_KEYS, ...ARGUMENT_KEYS, "type", "id"];

/** How far after the start of a call its tool's name may come. */
const LOOKAHEAD = 120;

export const LEAKED_CALL =
  "this is a tool call written as text, so no tool ran. If you meant to use a tool that is on offer, make a real call to it; otherwise give the answer itself";

function isTool(name: string, tools: readonly string[]): boolean {
  return tools.includes(name) || tools.includes(name.slice(name.indexOf(".") + 1));
}

export function namesTool(text: string, tools: readonly string[]): boolean {
  return text.match(/[\w.-]+/g)?.some((word) => isTool(word, tools)) ?? false;
}

/** Whether the text holds a call in a form other than JSON. A sentence about such a form is not one. */
export function hasCallSyntax(text: string, tools: readonly string[]): boolean {
  const start = text.search(/\S/);
  // Most texts have no marker, and `search` is much cheaper than `matchAll`.
  for (const { index } of text.search(MARKER) < 0 ? [] : text.matchAll(MARKER)) {
    if (index === start) return true;
    if (tools.length === 0) return false;
    const before = text[index - 1]!;
    if (before === "\n" || (before !== "`" && namesTool(text.slice(index, index + LOOKAHEAD), tools)))
      return true;
  }
  if (!tools.some((name) => text.includes(name))) return false;
  // A model mostly stops after its call, so that the text ends with a bracket.
  const endsLikeCall = /[)\]}>]\s*(?:```)?$/.test(text.trimEnd().slice(-20));
  // If it goes on, only a line of its own is a call. In a block of code, that may be any function of the same name.
  const searched = endsLikeCall
    ? text
    : text.replace(/```[^]*?(?:```|$)/g, (code) => (/^```tool|^Action:/im.test(code) ? code : ""));
  for (const { 0: head, 1: called, 2: tagged, 3: action, index } of searched.matchAll(CALL_LINE)) {
    if (!isTool((called ?? tagged ?? action)!, tools)) continue;
    if (action || endsLikeCall || (!head.startsWith(":") && fillsLine(searched, index))) return true;
  }
  return false;
}

/** Whether the line from `start` ends with a bracket, and is not offered as an example. */
function fillsLine(text: string, start: number): boolean {
  const line = text.slice(start, text.indexOf("\n", start) + 1);
  const isSignature = /\w\??: (?:string|number|boolean|str|int)\b/.test(line);
  return (
    !isSignature &&
    /[)\]}>]$/.test(line.trimEnd()) &&
    !introducesExample(text.slice(Math.max(0, start - LOOKAHEAD), start))
  );
}

interface CallClues {
  tools: readonly string[];
  /** Whether the result's type has a property of this name. A planner's answer may well look like a call. */
  isDeclared(key: string): boolean;
  /** The result's type takes any keys, as text and `unknown` do. */
  isOpen: boolean;
}

/** Whether the JSON is a call, or a list of calls. */
export function isCallJson(json: unknown, clues: CallClues): boolean {
  if (Array.isArray(json)) return isCallJson(json[0], clues);
  if (!isObject(json)) return false;
  const { tools, isDeclared, isOpen } = clues;
  if (!Object.keys(json).some((key) => NAMING_KEYS.has(key) || isTool(key, tools))) return false;
  if (ENVELOPE_KEYS.some((key) => key in json && !isDeclared(key) && isCallJson(json[key], clues)))
    return true;

  const keys = Object.keys(json).filter((key) => key !== "type" && key !== "id");
  const nameKey = NAME_KEYS.find((key) => typeof json[key] === "string");
  if (!nameKey)
    return keys.length === 1 && isTool(keys[0]!, tools) && isObject(json[keys[0]!]) && !isDeclared(keys[0]!);
  const argumentsKey = ARGUMENT_KEYS.find((key) => key in json && !isDeclared(key));
  if (isTool(json[nameKey] as string, tools)) {
    return (
      argumentsKey !== undefined ||
      (!isDeclared(nameKey) && (keys.length === 1 || TOOL_KEYS.includes(nameKey)))
    );
  }
  // The model may have made the tool up, or called one that is no longer on offer.
  const hasUsualKeys = keys.length === 2 && (argumentsKey === "arguments" || argumentsKey === "parameters");
  return hasUsualKeys && (tools.length > 0 || !isOpen);
}

/** Whether the text starts like the JSON of a call to one of the tools, however it goes on. */
export function startsCallJson(text: string, tools: readonly string[]): boolean {
  const head = text.trimStart().slice(0, LOOKAHEAD);
  const name = /^(?:```\w*\s*)?[[{][^]*?"name"\s*:\s*"([^"]+)"\s*,\s*"(?:arguments|parameters)"/.exec(
    head,
  )?.[1];
  return name !== undefined && isTool(name, tools);
}

/** Passes streamed text on until a call may be starting. Only the whole reply can tell, so it keeps the rest. */
export class CallGuard {
  private held = "";
  private previous = "\n";
  private isClosed = false;

  constructor(private readonly tools: readonly string[]) {}

  push(piece: string): string {
    if (this.isClosed) return "";
    // The character before the text lets `^` find the start of a line.
    const text = this.previous + this.held + piece;
    const starts = /[<[{✿]|^(?:`{1,3}|>>>|>{1,2}$|[\w.:-]+)/gm;
    starts.lastIndex = 1;
    let end = text.length;
    for (let start; end === text.length && (start = starts.exec(text));) {
      if (this.mayStartCall(start[0], text.slice(start.index, start.index + LOOKAHEAD))) end = start.index;
    }
    this.isClosed = text.length - end >= LOOKAHEAD;
    [this.previous, this.held] = [text[end - 1]!, text.slice(end)];
    return text.slice(1, end);
  }

  /** What is still held when the reply has ended. */
  end(): string {
    return this.isClosed ? "" : this.held;
  }

  private mayStartCall(start: string, ahead: string): boolean {
    const { tools } = this;
    if (/^(?:<[^\s>]{0,40}|\[[A-Z_]{0,12})$/.test(ahead) || ahead.search(MARKER) === 0) return true;
    if (tools.length === 0) return false;
    if (
      ahead === start &&
      [...tools, "Action:", "functions."].some((name) => name.startsWith(start.replace(/^functions\./, "")))
    )
      return true;
    const isPlainWord = /^[\w.:-]/.test(start) && start !== "Action:";
    if (isPlainWord)
      return isTool(start.replace(/:\d*$/, ""), tools) && /^\s?(?:[({[<]|$)/.test(ahead.slice(start.length));
    // The first key of JSON soon shows that it is other data.
    const key = /^(?:\[\s*)?\{\s*"([^"]*)"/.exec(ahead)?.[1];
    if (key !== undefined && !CALL_KEYS.includes(key) && !isTool(key, tools)) return false;
    return ahead.length < LOOKAHEAD || namesTool(ahead, tools);
  }
}
