// Reads the calls in a reply to `promptedTools`.
import { leadingReasoningLength, withoutReasoning } from "../schema/reply/reasoning";
import { parseWhole } from "../schema/reply/scan";
import { callOf, parseObject } from "./calls";
import { quoteLongArguments } from "./long-numbers";
import type { Call } from "./model";
import { CLOSE, OPEN } from "./tool-tags";

/** An opening tag's place in the reply, and the text up to the next tag. */
interface Tagged {
  start: number;
  body: string;
}

/** The calls that the model made, and the text before them. One that it only thought about or showed is text. */
export function readCalls(text: string): { content: string; calls: Call[] } {
  const thinking = leadingReasoningLength(text);
  // Within a JSON answer, a tag is only text.
  const made = parseObject(text.slice(thinking)) ? [] : madeCalls(text, thinking);
  return { content: text.slice(0, made[0]?.start), calls: made.map(({ body }) => readCall(body)) };
}

function madeCalls(text: string, from: number): Tagged[] {
  const tagged: Tagged[] = [];
  // The outline has a number in place of each call, so that no argument is taken for a tag or a code fence.
  let outline = "";
  for (let start; (start = text.indexOf(OPEN, from)) >= 0;) {
    const end = endOfCall(text, start + OPEN.length);
    const body = text.slice(start + OPEN.length, end);
    outline += `${text.slice(from, start)}<call ${tagged.length}>${parseWhole(body) ? "" : body}`;
    tagged.push({ start, body });
    from = end;
  }
  const answer = withoutReasoning(outline + text.slice(from)) ?? "";
  if (tagged.length === 0 || parseObject(answer)) return [];

  const found: { call: Tagged; isCode: boolean }[] = [];
  let [inFence, proseFollowsCode] = [false, false];
  for (const { 0: part, 1: number, index } of answer.matchAll(/```\w*|<call (\d+)>|<\/?tool_\w+|\p{L}+/gu)) {
    // A model that runs on invents a result, and whatever it calls next rests on that.
    if (part === "<tool_response" && found.length > 0) break;
    const call = tagged[Number(number)];
    if (call) {
      const isCode = inFence || answer[index - 1] === "`";
      found.push({ call, isCode });
      if (isCode) proseFollowsCode = false;
    } else if (part.startsWith("`")) inFence = !inFence;
    else if (!inFence && !part.startsWith("<")) proseFollowsCode = true;
  }
  // Some models put every call in a code block, but then they stop.
  return found.filter(({ isCode }) => !(isCode && proseFollowsCode)).map(({ call }) => call);
}

/** Finds the next tag that is not inside a JSON string. */
function endOfCall(text: string, from: number): number {
  let quoted = false;
  for (let at = from; at < text.length; at++) {
    if (quoted && text[at] === "\\") at++;
    else if (text[at] === '"') quoted = !quoted;
    else if (!quoted && (text.startsWith(CLOSE, at) || text.startsWith(OPEN, at))) return at;
  }
  return text.length;
}

/** What is not well formed goes on as it is, to be repaired or reported like any model's bad call. */
function readCall(text: string): Call {
  const { name, arguments: args, parameters, ...stray } = parseObject(quoteLongArguments(text)) ?? {};
  if (name !== undefined) return callOf("", name, args ?? parameters ?? stray);
  const inner = /"arguments"\s*:([^]*)\}/.exec(text)?.[1];
  return callOf("", /"name"\s*:\s*"([^"]*)"/.exec(text)?.[1], inner ?? text);
}
