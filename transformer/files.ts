import fs from "node:fs";
import { decodeText } from "../lib/text";

/** The coarsest file-system clocks tick this slowly, so two writes this close together may leave the same times. */
const CLOCK_TICK_MS = 2000;

export function isTypeScript(file: string): boolean {
  return /\.(?:[cm]?ts|tsx)$/.test(file) && !/\.d\.[cm]?ts$/.test(file);
}

export function isFile(file: string): boolean {
  try {
    return fs.statSync(file, { throwIfNoEntry: false })?.isFile() ?? false;
  } catch {
    return false;
  }
}

/** Throws unless the file is UTF-8, since its comments become prompts and must not be garbled. */
export function readSource(file: string): string {
  return decodeText(fs.readFileSync(file), file);
}

/** For a file whose text a build tool has decoded for us. Such tools replace invalid bytes in silence. */
export function checkEncoding(file: string): void {
  if (isFile(file)) readSource(file);
}

/**
 * A string that changes whenever one of these files is written, so that an untouched file need not be read again.
 * Undefined if one was written so recently that another write could leave the string the same.
 */
export function stampOf(...files: fs.Stats[]): string | undefined {
  if (files.some(({ ctimeMs }) => Date.now() - ctimeMs < CLOCK_TICK_MS)) return undefined;
  return files.map(({ ino, size, mtimeMs, ctimeMs }) => `${ino} ${size} ${mtimeMs} ${ctimeMs}`).join();
}
