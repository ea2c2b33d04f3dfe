import type { Message } from "../models/model";
import { printable } from "../run/printable";
import { digest } from "../run/fingerprint";
import { canonical } from "../schema/json";
import type { StoredRequest } from "./recording";

const MAX_DIFF_LINES = 60;

/** A model makes ids up afresh for each conversation, and the order of calls and results says as much. */
function withoutIds(message: Message): object {
  if (message.role === "tool") return { ...message, callId: undefined };
  if (message.role === "user") return message;
  return { ...message, calls: message.calls?.map((call) => ({ ...call, id: undefined })) };
}

/** The same for requests that are to get the same reply, even if a formatter has sorted the file's keys. */
export function keyOf(request: StoredRequest): string {
  return digest(canonical({ ...request, messages: request.messages.map(withoutIds) }));
}

/** A line for each line of the prompt, so that a diff points at the change. */
function linesOf({ system, messages, ...rest }: StoredRequest): string[] {
  const said = messages.flatMap((message) => {
    const further = canonical({ ...withoutIds(message), role: undefined, content: undefined });
    const lines = [...message.content.split("\n"), ...(further === "{}" ? [] : [further])];
    return lines.map((line) => `${message.role}: ${line}`);
  });
  const settings = Object.entries(JSON.parse(canonical(rest)) as object);
  return [
    ...system.split("\n").map((line) => `system: ${line}`),
    ...settings.flatMap(([key, value]) => `${key}: ${JSON.stringify(value, null, 2)}`.split("\n")),
    ...said,
  ];
}

/** If an earlier step of this conversation was recorded, the requests that go on from the last such. Else all. */
function rivals(recorded: StoredRequest[], request: StoredRequest): StoredRequest[] {
  const opening = (whole: StoredRequest, length: number): string =>
    keyOf({ ...whole, messages: whole.messages.slice(0, length) });
  const reached = recorded.reduce((most, each) => {
    const { length } = each.messages;
    return length > most && opening(request, length) === keyOf(each) ? length : most;
  }, 0);
  if (reached === 0) return recorded;
  const shared = opening(request, reached);
  return recorded.filter((each) => each.messages.length > reached && opening(each, reached) === shared);
}

/** A diff from the closest recorded request to this one. Undefined if the recording stops short of it. */
export function difference(recorded: StoredRequest[], request: StoredRequest): string | undefined {
  const { structuredPatch } = require("diff") as typeof import("diff");
  const now = linesOf(request);
  const wanted = new Set(now);
  let closest: string[] | undefined;
  let least = Infinity;
  for (const lines of rivals(recorded, request).map(linesOf)) {
    const had = new Set(lines);
    const distance =
      lines.filter((line) => !wanted.has(line)).length + now.filter((line) => !had.has(line)).length;
    if (distance < least) [closest, least] = [lines, distance];
  }
  if (!closest) return undefined;
  const [before, after] = [closest, now].map((lines) => lines.map((line) => `${line}\n`).join(""));
  const patch = structuredPatch("", "", before!, after!, "", "", { context: 2, maxEditLength: 2_000 });
  const lines = patch?.hunks.flatMap((hunk) => ["@@", ...hunk.lines]) ?? ["(too different to compare)"];
  return printable(
    (lines.length > MAX_DIFF_LINES ? [...lines.slice(0, MAX_DIFF_LINES), "…"] : lines).join("\n"),
  );
}
