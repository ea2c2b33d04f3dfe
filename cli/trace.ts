import { isUtf8 } from "node:buffer";
import fs from "node:fs";
import path from "node:path";
import { compare } from "../lib/evals/compare";
import type { Report } from "../lib/evals/report";
import { decodeText } from "../lib/text";
import { page } from "./trace/page";
import { readTrace, type Trace } from "./trace/read";

/** Above any page that a browser opens in comfort, and well below the longest string. */
const MAX_BYTES = 100 * 2 ** 20;

/** A process that is killed may stop in the middle of a character. That costs one event, and not the whole file. */
function withoutCutCharacters(bytes: Buffer): Buffer {
  const lastOfLine = /[\xc2-\xf4][\x80-\xbf]{0,2}(?=\{"|\r?\n|$)/g;
  const ifWhole = (character: string): string => (isUtf8(Buffer.from(character, "latin1")) ? character : "");
  return Buffer.from(bytes.toString("latin1").replace(lastOfLine, ifWhole), "latin1");
}

function open(file: string, output: string): Trace {
  const stats = fs.statSync(file, { throwIfNoEntry: false });
  if (!stats || stats.isDirectory())
    throw new Error(`${file} is not a file. Give one that saveEvents wrote, or a score report.`);
  if (stats.size > MAX_BYTES)
    throw new Error(`${file} is larger than ${MAX_BYTES / 2 ** 20} MB. Split it by lines.`);
  if (path.resolve(output) === path.resolve(file))
    throw new Error(`The page would replace ${file}. Give another --output.`);
  return readTrace(file, decodeText(withoutCutCharacters(fs.readFileSync(file)), file));
}

function openReport(file: string, output: string): Report {
  const read = open(file, output);
  if ("report" in read) return read.report;
  throw new Error(`${file} is not a score report. Only two of those can be compared.`);
}

const stem = (file: string): string => file.replace(/\.(jsonl?|ndjson)$/i, "");

/** Writes one HTML page for a file, or for the comparison of two score reports, and prints its path. */
export function trace(file: string, later: string | undefined, options: { output?: string }): void {
  const { output = later ? `${stem(later)}.comparison.html` : `${stem(file)}.html` } = options;
  const read = later
    ? { comparison: compare(openReport(file, output), openReport(later, output)) }
    : open(file, output);
  const html = page(later ? `${path.basename(file)} → ${path.basename(later)}` : path.basename(file), read);
  fs.mkdirSync(path.dirname(output), { recursive: true });
  fs.writeFileSync(output, html, { mode: 0o600 });
  if ("warning" in read && read.warning) console.error(`llmethod: ${read.warning}`);
  console.log(output);
}
