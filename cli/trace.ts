import { isUtf8 } from "node:buffer";
import fs from "node:fs";
import path from "node:path";
import { decodeText } from "../lib/text";
import { page } from "./trace/page";
import { readTrace } from "./trace/read";

/** Above any page that a browser opens in comfort, and well below the longest string. */
const MAX_BYTES = 100 * 2 ** 20;

/** A process that is killed may stop in the middle of a character. That costs one event, and not the whole file. */
function withoutCutCharacters(bytes: Buffer): Buffer {
  const lastOfLine = /[\xc2-\xf4][\x80-\xbf]{0,2}(?=\{"|\r?\n|$)/g;
  const ifWhole = (character: string): string => (isUtf8(Buffer.from(character, "latin1")) ? character : "");
  return Buffer.from(bytes.toString("latin1").replace(lastOfLine, ifWhole), "latin1");
}

/** Writes one HTML page for a file of events or a score report, and prints its path. */
export function trace(file: string, { output = `${file.replace(/\.(jsonl?|ndjson)$/i, "")}.html` }): void {
  const stats = fs.statSync(file, { throwIfNoEntry: false });
  if (!stats || stats.isDirectory())
    throw new Error(`${file} is not a file. Give one that saveEvents wrote, or a score report.`);
  if (stats.size > MAX_BYTES)
    throw new Error(`${file} is larger than ${MAX_BYTES / 2 ** 20} MB. Split it by lines.`);
  if (path.resolve(output) === path.resolve(file))
    throw new Error(`The page would replace ${file}. Give another --output.`);
  const read = readTrace(file, decodeText(withoutCutCharacters(fs.readFileSync(file)), file));
  const html = page(path.basename(file), read);
  fs.mkdirSync(path.dirname(output), { recursive: true });
  fs.writeFileSync(output, html, { mode: 0o600 });
  if ("warning" in read && read.warning) console.error(`llmethod: ${read.warning}`);
  console.log(output);
}
