import type { Message } from "../../index";
import { canonical, printable } from "../../internal";
import type { Settings } from "./format";
import { comparable } from "./stored";
import { usersInstructions } from "./wording";

const MAX_DIFF_LINES = 60;

export interface Conversation {
  settings: Settings;
  messages: Message[];
}

/** A line for each line of the prompt, so that a diff points at the change. */
function linesOf({ settings: { system, ...rest }, messages }: Conversation): string[] {
  const said = messages.flatMap((message) => {
    const further = canonical({ ...comparable(message), role: undefined, content: undefined });
    const lines = [...message.content.split("\n"), ...(further === "{}" ? [] : [further])];
    return lines.map((line) => `${message.role}: ${line}`);
  });
  const instructions = usersInstructions(system).split("\n");
  const settings = Object.entries(JSON.parse(canonical(rest)) as object);
  return [
    ...instructions.map((line) => `system: ${line}`),
    ...settings.flatMap(([key, value]) => `${key}: ${JSON.stringify(value, null, 2)}`.split("\n")),
    ...said,
  ];
}

function countMissing(lines: string[], from: string[]): number {
  const present = new Set(from);
  return lines.filter((line) => !present.has(line)).length;
}

/** The diff of the pair that differs least. Undefined if there is no pair. */
export function closestDifference(pairs: [recorded: Conversation, now: Conversation][]): string | undefined {
  let closest: string[][] | undefined;
  let least = Infinity;
  for (const [recorded, now] of pairs) {
    const [before, after] = [linesOf(recorded), linesOf(now)];
    const distance = countMissing(before, after) + countMissing(after, before);
    if (distance < least) [closest, least] = [[before, after], distance];
  }
  if (!closest) return undefined;
  const { structuredPatch } = require("diff") as typeof import("diff");
  const [before, after] = closest.map((lines) => lines.map((line) => `${line}\n`).join(""));
  const patch = structuredPatch("", "", before!, after!, "", "", { context: 2, maxEditLength: 2_000 });
  const lines = patch?.hunks.flatMap((hunk) => ["@@", ...hunk.lines]) ?? ["(too different to compare)"];
  return printable(
    (lines.length > MAX_DIFF_LINES ? [...lines.slice(0, MAX_DIFF_LINES), "…"] : lines).join("\n"),
  );
}
