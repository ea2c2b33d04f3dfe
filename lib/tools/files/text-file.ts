import { isUtf8 } from "node:buffer";
import { createReadStream, statSync, type Stats } from "node:fs";
import { appendFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";

/** A character has a first byte, and up to this many more. */
const MAX_CONTINUATION_BYTES = 3;

/** The bytes from `start` up to `end`, or as many of them as the file has. */
export function readBytes(file: string, start: number, end: number): Promise<Buffer> {
  return buffer(createReadStream(file, { start, end: end - 1 }));
}

/**
 * The characters whose first byte lies from `start` up to `end`, so that adjoining parts add up to the whole text.
 * Undefined if they are not UTF-8 text.
 */
export async function readText(file: string, start: number, end: number): Promise<string | undefined> {
  const bytes = await readBytes(file, start, end + MAX_CONTINUATION_BYTES);
  const nextCharacter = (from: number): number => {
    let at = from;
    while (at < from + MAX_CONTINUATION_BYTES && (bytes[at] ?? 0) >> 6 === 0b10) at++;
    return at;
  };
  const part = bytes.subarray(start === 0 ? 0 : nextCharacter(0), nextCharacter(end - start));
  if (!isUtf8(part) || part.includes(0)) return undefined;
  return start === 0 ? part.toString().replace(/^\uFEFF/, "") : part.toString();
}

/** A file's new text, with the byte order mark that `readText` left out, if the file has one. */
export async function withMarkOf(file: string, text: string): Promise<string> {
  const hasMark = (await readBytes(file, 0, 3)).toString() === "\uFEFF";
  return hasMark && !text.startsWith("\uFEFF") ? `\uFEFF${text}` : text;
}

/** Whether a file of any size is UTF-8 text throughout. */
async function isTextFile(file: string, size: number): Promise<boolean> {
  const partBytes = 2 ** 20;
  for (let start = 0; start < size; start += partBytes) {
    if ((await readText(file, start, start + partBytes)) === undefined) return false;
  }
  return true;
}

/** The stamps of the files that `appendText` last added to, so that it reads one again only if something else changed it. */
const knownTexts = new Set<string>();
const MAX_KNOWN_TEXTS = 1_000;
const stampOf = ({ dev, ino, size, ctimeMs }: Stats): string => [dev, ino, size, ctimeMs].join();

/** Adds to a file, or creates it. False if it is not UTF-8 text, which is then left as it is. */
export async function appendText(file: string, text: string): Promise<boolean> {
  const old = statSync(file, { throwIfNoEntry: false });
  if (old && !knownTexts.delete(stampOf(old)) && !(await isTextFile(file, old.size))) return false;
  await appendFile(file, text);
  if (knownTexts.size >= MAX_KNOWN_TEXTS) knownTexts.clear();
  knownTexts.add(stampOf(statSync(file)));
  return true;
}
