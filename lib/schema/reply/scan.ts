import { survey } from "../json";
import { MAX_CANDIDATES, TOO_DEEP } from "../limits";
import { JsonParser } from "./parser";
import { THINKING_TAG } from "./thinking";

/** An object or array found in a reply. */
export interface Candidate {
  json: unknown;
  /** It stands in the middle of a sentence. */
  inline: boolean;
}

export interface Scan {
  candidates: Candidate[];
  /** What the model wrote, less its thinking. */
  text: string;
  /** Why nothing in the reply can be trusted: it holds JSON that is unfinished or broken. */
  problem?: string;
}

/** Undefined unless the text is an object or array that `JSON.parse` reads with nothing lost. */
export function parseExact(text: string): unknown {
  if (!/^\s*[[{]/.test(text)) return undefined;
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    return undefined;
  }
  const { keys, tooDeep, hugeNumbers } = survey(json);
  // Fewer keys than were written means that one came twice, and only the last was kept.
  return tooDeep || hugeNumbers || keys !== countKeys(text) ? undefined : json;
}

/** Never too few: a colon inside a string may be counted, which only costs a slower parse. */
function countKeys(text: string): number {
  let count = 0;
  for (let colon = text.indexOf(":"); colon >= 0; colon = text.indexOf(":", colon + 1)) {
    let before = colon - 1;
    while (text.charCodeAt(before) <= 0x20) before--;
    if (text.charCodeAt(before) === 0x22) count++;
  }
  return count;
}

/** Undefined unless the text is one object or array and nothing more. */
export function parseWhole(text: string): unknown {
  const trimmed = text.trim();
  if (!/^[[{]/.test(trimmed)) return undefined;
  const parser = new JsonParser();
  return parser.push(trimmed, 0) === trimmed.length ? parser.json : undefined;
}

const SET_APART_BEFORE = /(?:^|[\n:`>]|```\w+)[ \t]*$/;
const SET_APART_AFTER = /^\.?[ \t]*(?:$|[\r\n`<])/;
const OPENS_WITH_JSON = /^\s*(?:```\w*\s*)?[[{]/;
const CARRIES_ON = /^\s*,?\s*(?:"[^"\n]*"|'[^'\n]*')\s*:|^\s*,\s*(?:["'\d]|$)/;

/**
 * Finds the JSON among prose, fences and thinking. A part of a larger value is never a candidate.
 * `listExpected` says that a broken array may be the answer, and not only a note such as `[1, p. 3]`.
 */
export function scanReply(text: string, listExpected: boolean): Scan {
  const marks = new RegExp(`[[\\]{}]|${THINKING_TAG.source}`, "gi");
  let reply: Scan = { candidates: [], text: "" };
  /** For each open bracket that began no JSON, how many candidates came before it. */
  let brackets: number[] = [];
  let kept = 0;
  for (let mark; (mark = marks.exec(text));) {
    const [found] = mark;
    if (found === "]" || found === "}") {
      reply.candidates.length = brackets.pop() ?? reply.candidates.length;
    } else if (found === "[" || found === "{") {
      const parser = new JsonParser();
      const end = (marks.lastIndex = parser.push(text, mark.index));
      const after = text.slice(end, end + 200);
      if (parser.status === "done") {
        const before = text.slice(Math.max(0, mark.index - 20), mark.index);
        const inline = !SET_APART_BEFORE.test(before) || !SET_APART_AFTER.test(after);
        if (reply.candidates.push({ json: parser.json, inline }) > MAX_CANDIDATES) {
          return {
            ...reply,
            problem: `the reply holds more than ${MAX_CANDIDATES} pieces of JSON; give one`,
          };
        }
        if (CARRIES_ON.test(after) && (found === "{" || listExpected)) {
          reply.problem ??= `the JSON closes before its end, at ${excerpt(text, end)}`;
        }
      } else if (parser.status === "open") {
        reply.problem = "the JSON is unfinished: it ends before its last bracket closes";
      } else if (parser.problem === TOO_DEEP) {
        return { ...reply, problem: `the JSON is ${TOO_DEEP}` };
      } else {
        const isJson = parser.resemblesJson && (found === "{" || listExpected || parser.depth > 1);
        if (isJson) reply.problem ??= `the JSON is invalid at ${excerpt(text, end)}: ${parser.problem}`;
        for (let depth = parser.depth; depth > 0; depth--) brackets.push(reply.candidates.length);
      }
    } else if (found[1] === "/") {
      // Some servers put the opening tag in the prompt, so all of the above was thinking. But JSON that
      // opens a reply may already have been streamed as its answer, and so must still count.
      if (OPENS_WITH_JSON.test(text.slice(kept, Math.min(kept + 200, mark.index)))) continue;
      [reply, brackets, kept] = [{ candidates: [], text: "" }, [], marks.lastIndex];
    } else {
      reply.text += text.slice(kept, mark.index);
      const closing = new RegExp(`</${found.slice(1)}`, "gi");
      closing.lastIndex = marks.lastIndex;
      if (!closing.test(text)) return { ...reply, problem: "the reply ends before its thinking does" };
      kept = marks.lastIndex = closing.lastIndex;
    }
  }
  reply.text += text.slice(kept);
  return reply;
}

function excerpt(text: string, at: number): string {
  return JSON.stringify(text.slice(Math.max(0, at - 30), at + 10));
}
