// The tool with which a model reads what a request no longer shows.
import { ToolError } from "../../errors";
import { memo } from "../../memo";
import { callsOf } from "../../models/calls";
import type { Message } from "../../models/model";
import type { RunContext } from "../../run/middleware";
import type { State } from "../../run/state";
import { userArgumentsCodec, valueCodec } from "../../schema";
import type { ArgumentsCodec, Codec } from "../../schema/codec/codec";
import type { Encoded } from "../../schema/types";
import { Tool } from "../../tool/tool";
import { secretsOf } from "../secrets";
import { BYTES_PER_TOKEN } from "../size";
import { everyMessage, lacksSkipped } from "../timeline";
import { budgetOf, clamp, type CompactRun } from "./budget";
import { safeCut } from "./cut";
import { marksOf } from "./marks";
import { handleOf } from "./view";

const PAGE_CHARS = { least: 1_000, most: 20_000 };
const MAX_MATCHES = 20;
const CHARS_ROUND_MATCH = 150;
const MAX_QUERY_WORDS = 8;

const DESCRIPTION =
  "Reads or searches earlier results and messages that were cut off or left out. Give a handle to read one, a query to search them all, or both to search one.";

const OUT_OF_REACH = "[The summarised turns could not be searched, so they may have it. Ask the user.]";

const PARAMETERS = {
  type: "object",
  properties: {
    handle: { type: "string" },
    query: { type: "string", description: "Text to find." },
    offset: { type: "integer", minimum: 0, description: "The character at which to begin." },
  },
  additionalProperties: false,
};

interface Arguments {
  handle?: string;
  query?: string;
  offset?: number;
}

type Recallable = ReturnType<typeof everyMessage>[number];

let codecs: { arguments: ArgumentsCodec; result: Codec } | undefined;

const scratchOf = memo((_state: State): { tool?: Tool } => ({}));

/** Call it only once the marks have the tool's name. */
export function recallToolOf(run: CompactRun): Tool {
  const scratch = scratchOf(run.liveState);
  const name = marksOf(run.liveState)!.recall!;
  if (scratch.tool?.name !== name) scratch.tool = recallTool(name, run);
  return scratch.tool;
}

/** Worked out at each call, since the model's window may be learned during the run. */
function pageCharsOf(run: CompactRun): number {
  const fits = (budgetOf(run).tokens / 5) * BYTES_PER_TOKEN;
  return clamp(Math.min(fits, run.options.maxToolResultChars ?? Infinity), PAGE_CHARS);
}

function recallTool(name: string, run: CompactRun): Tool {
  codecs ??= {
    arguments: userArgumentsCodec(PARAMETERS),
    // What the tool returns is encoded already, so that it can bring a result's attachments back.
    result: {
      ...valueCodec({ schema: { type: "string" } }),
      encode: (value) => ({ ok: true, value: value as Encoded }),
    },
  };
  return new Tool({
    name,
    description: DESCRIPTION,
    readOnly: true,
    ...codecs,
    run([args]): Encoded {
      const { handle, query, offset = 0 } = args as Arguments;
      if (query?.trim()) {
        const others = (): Recallable[] =>
          everyMessage(run.liveState).filter(({ message }) => !isPartOfRecall(message, name));
        const among = handle ? [find(run, handle)] : others().reverse();
        const found = search(run, among, query.trim(), handle ? offset : 0, pageCharsOf(run));
        return { json: !handle && lacksSkipped(run.liveState) ? `${found}\n${OUT_OF_REACH}` : found };
      }
      if (!handle) throw new ToolError("Give a handle, a query, or both.");
      return read(run, find(run, handle).message, offset, pageCharsOf(run));
    },
  });
}

function isPartOfRecall(message: Message, name: string): boolean {
  if (message.role === "tool") return message.name === name;
  return message.role === "assistant" && message.calls?.every((call) => call.name === name) === true;
}

function find(run: RunContext, handle: string): Recallable {
  const wanted = handle.trim().toLowerCase();
  const found = everyMessage(run.liveState).find(
    ({ position }) => handleOf(position) === wanted || String(position) === wanted,
  );
  if (found) return found;
  throw new ToolError(
    `Nothing has the handle ${JSON.stringify(handle)}. Copy one from a note that begins with "Cut off", or search with a query.`,
  );
}

/** The whole text that a handle stands for. It throws a `ToolError` if there is none. */
export function recallText(run: RunContext, handle: string): string {
  return readable(find(run, handle).message, run);
}

/** A sensitive answer is hidden by the name of the tool that gave it, so it must not appear under another name. */
export function readable(message: Message, run: RunContext): string {
  if (message.role === "tool")
    return secretsOf(run).wholly.has(message.name)
      ? "[A sensitive answer, which is not repeated.]"
      : message.content;
  return [message.content, ...callsOf(message).map((call) => `${call.name} ${call.arguments}`)]
    .filter(Boolean)
    .join("\n");
}

function read(run: RunContext, message: Message, offset: number, pageChars: number): Encoded {
  const text = readable(message, run);
  if (offset >= text.length) throw new ToolError(`It has only ${text.length} characters.`);
  const { texts: secrets } = secretsOf(run);
  const from = safeCut(text, offset, secrets);
  const cut = safeCut(text, offset + pageChars, secrets);
  // A secret that is longer than a page is given in one piece.
  const to = cut > offset ? cut : text.length;
  const more =
    to < text.length ? `\n[Cut off: ${text.length} characters in all. Go on with offset ${to}.]` : "";
  const media = from === 0 && message.role !== "assistant" ? message.media : undefined;
  return { json: text.slice(from, to) + more, media };
}

/** Looks for the whole query in any letter case, and failing that for its words, the rarest first. */
function search(
  run: RunContext,
  among: Recallable[],
  query: string,
  offset: number,
  pageChars: number,
): string {
  const texts = among.map(({ message, position }) => ({ text: readable(message, run), position }));
  const matchesOf = (phrase: string): { text: string; position: number; at: number; length: number }[] => {
    const pattern = new RegExp(phrase.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"), "gi");
    const matches = [];
    for (const { text, position } of texts) {
      pattern.lastIndex = offset;
      for (let match; matches.length <= MAX_MATCHES && (match = pattern.exec(text));) {
        matches.push({ text, position, at: match.index, length: phrase.length });
        pattern.lastIndex += CHARS_ROUND_MATCH / 2;
      }
    }
    return matches;
  };
  let matches = matchesOf(query);
  const exact = matches.length > 0;
  if (!exact) {
    const words = [...new Set(query.split(/\s+/))].slice(0, MAX_QUERY_WORDS);
    matches = words
      .map(matchesOf)
      .sort((a, b) => a.length - b.length)
      .flat();
  }
  if (matches.length === 0) return "Nothing matches.";

  const { texts: secrets } = secretsOf(run);
  const lines = exact ? [] : ["Nothing has the whole query. These have one of its words:"];
  let room = pageChars;
  for (const [count, { text, position, at, length }] of matches.entries()) {
    const from = safeCut(text, at - CHARS_ROUND_MATCH, secrets);
    const excerpt = text.slice(from, safeCut(text, at + length + CHARS_ROUND_MATCH, secrets));
    room -= excerpt.length;
    if (count === MAX_MATCHES || (count > 0 && room < 0)) {
      lines.push("[There are more matches. Narrow the query, or give a handle and an offset.]");
      break;
    }
    lines.push(`[${handleOf(position)}, offset ${from}] ${excerpt}`);
  }
  return lines.join("\n");
}
