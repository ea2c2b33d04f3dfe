import { checkVersion, messageOf } from "../../lib/errors";
import { Comparison, COMPARISON_VERSION } from "../../lib/evals/compare";
import { Report } from "../../lib/evals/report";
import { EVENTS_VERSION } from "../../lib/evals/save-events";
import { printable } from "../../lib/printable";
import type { RunEvent } from "../../lib/events";
import { isObject, type Fields } from "../../lib/schema/json";

export type Trace =
  { report: Report } | { comparison: Comparison } | { events: RunEvent[]; warning?: string };

class Broken {
  constructor(readonly reason: string) {}
}

const kindOf = (value: unknown): string =>
  Array.isArray(value) ? "list" : value === null ? "null" : typeof value;

/** What the page relies on. */
const COMMON = { type: "string", runId: "string", method: "string", time: "number" };
const ENDING = { durationMs: "number", usage: "object" };
const FIELDS: Record<RunEvent["type"], Record<string, string>> = {
  runStart: {},
  modelStart: { messages: "list" },
  text: { text: "string" },
  thought: { text: "string" },
  modelEnd: ENDING,
  toolStart: { callId: "string", name: "string" },
  toolEnd: { callId: "string", durationMs: "number" },
  progress: { callId: "string" },
  source: { url: "string" },
  message: { text: "string" },
  warning: { message: "string" },
  compact: {},
  handoff: { name: "string" },
  learned: {},
  repair: { issues: "list" },
  confirm: {},
  prompt: {},
  runEnd: ENDING,
};

function check(given: unknown, fields: Record<string, string>, place: string, what: string): void {
  const lacking = Object.keys(fields).find((key) => kindOf((Object(given) as Fields)[key]) !== fields[key]);
  if (lacking) throw new Error(`${place} is not ${what}: it needs "${lacking}" (${fields[lacking]}).`);
}

function toEvent(given: unknown, place: string): RunEvent {
  // Events that users save by themselves have no version.
  checkVersion(given, EVENTS_VERSION, place);
  check(given, COMMON, place, "an event");
  const event = given as RunEvent;
  if (!Object.hasOwn(FIELDS, event.type))
    throw new Error(`${place} has the unknown type ${JSON.stringify(event.type)}.`);
  check(event, FIELDS[event.type], place, "an event");
  const said = event.type === "modelStart" ? event.messages : [];
  for (const each of said)
    check(each, { role: "string", content: "string" }, place, "an event of whole messages");
  const issues = event.type === "repair" ? event.issues : [];
  for (const each of issues)
    check(each, { path: "string", message: "string" }, place, "an event of whole issues");
  return event;
}

function toReport(given: unknown, file: string): Report {
  const report = Report.from(Object(given) as object, file);
  for (const [index, { events, metricEvents = [] }] of report.results.entries()) {
    for (const [at, event] of events.concat(metricEvents).entries())
      toEvent(event, `${file}: result ${index + 1}, event ${at + 1},`);
  }
  return report;
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    return new Broken(printable(messageOf(error)));
  }
}

function notJson(place: string, { reason }: Broken): Error {
  return new Error(
    `${place} is not JSON (${reason}). Give JSON Lines of events, or a score report, in UTF-8.`,
  );
}

/** Reads JSON Lines of events, a JSON list of them, a score report or a comparison. */
export function readTrace(file: string, text: string): Trace {
  const whole = parse(text);
  if (isObject(whole) && "results" in whole) return { report: toReport(whole, file) };
  if (isObject(whole) && "a" in whole && "b" in whole) {
    checkVersion(whole, COMPARISON_VERSION, file);
    return { comparison: new Comparison(toReport(whole.a, `${file}: a`), toReport(whole.b, `${file}: b`)) };
  }
  const events: RunEvent[] = [];
  const broken: number[] = [];
  if (!(whole instanceof Broken)) {
    for (const [index, each] of [whole].flat().entries())
      events.push(toEvent(each, `${file}: item ${index + 1}`));
  } else {
    for (const [index, line] of text.split(/\r\n?|\n/).entries()) {
      const content = line.trim();
      if (content === "") continue;
      const given = parse(content);
      if (!(given instanceof Broken)) events.push(toEvent(given, `${file}:${index + 1}`));
      // A process that was killed leaves part of a line, and the next one appends to it.
      else if (content.startsWith('{"')) broken.push(index + 1);
      // Where no line has been an event, the file may be one document that is broken further on.
      else
        throw notJson(events.length > 0 ? `${file}:${index + 1}` : file, events.length > 0 ? given : whole);
    }
  }
  if (broken.length > 0 && events.length === 0) throw notJson(file, whole as Broken);
  if (events.length === 0) throw new Error(`${file} has no events.`);
  if (broken.length === 0) return { events };
  const more = broken.length > 1 ? `, and so are ${broken.length - 1} more` : "";
  return { events, warning: `${file}:${broken[0]} is not whole JSON and is left out${more}.` };
}
