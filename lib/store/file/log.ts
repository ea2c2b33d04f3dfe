import fs from "node:fs";
import { ifPresent, PRIVATE_FILE } from "./system";

// A log is two files. `.jsonl` has one line for each entry. `.index` has a record of fixed size for each entry: where
// its line ends, and when the log expires. An entry exists once its record does, so whatever a killed process left
// after the last whole record is never read, and the next entry is written over it. The caller holds the key's lock.

export const LOG_FILES = [".index", ".jsonl"];

const FIELD_BYTES = 6;
const RECORD_BYTES = 2 * FIELD_BYTES;

class OpenLog {
  /** The number of whole entries. */
  length: number;

  constructor(
    readonly index: number,
    readonly lines: number,
  ) {
    this.length = Math.floor(fs.fstatSync(index).size / RECORD_BYTES);
    // After a power cut, the disk may have a record but not its line.
    const { size } = fs.fstatSync(lines);
    while (this.offsetOf(this.length) > size) this.length--;
  }

  /** Where the line of this entry begins. */
  offsetOf(entry: number): number {
    return entry === 0 ? 0 : this.#field(entry - 1, 0);
  }

  get expires(): number {
    return this.length === 0 ? 0 : this.#field(this.length - 1, 1);
  }

  #field(entry: number, field: number): number {
    return readAt(this.index, entry * RECORD_BYTES + field * FIELD_BYTES, FIELD_BYTES).readUIntBE(
      0,
      FIELD_BYTES,
    );
  }
}

function readAt(file: number, position: number, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  fs.readSync(file, bytes, 0, length, position);
  return bytes;
}

/** By name, because Windows cannot shorten a file that was opened for appending. */
function cut(file: number, name: string, size: number): void {
  if (fs.fstatSync(file).size > size) fs.truncateSync(name, size);
}

function withLog<T>(base: string, flags: "r" | "a+", action: (log: OpenLog) => T): T {
  const opened: number[] = [];
  try {
    for (const ending of LOG_FILES) opened.push(fs.openSync(base + ending, flags, PRIVATE_FILE));
    return action(new OpenLog(opened[0]!, opened[1]!));
  } finally {
    for (const file of opened) fs.closeSync(file);
  }
}

export function appendEntry(base: string, entry: string, expires: number): void {
  withLog(base, "a+", (log) => {
    const length = log.expires > Date.now() ? log.length : 0;
    const start = log.offsetOf(length);
    const line = Buffer.from(`${JSON.stringify(entry)}\n`);
    const record = Buffer.alloc(RECORD_BYTES);
    record.writeUIntBE(start + line.length, 0, FIELD_BYTES);
    record.writeUIntBE(expires, FIELD_BYTES, FIELD_BYTES);
    // The index is cut first and extended last, so that no record ever describes a line that is being replaced.
    cut(log.index, `${base}.index`, length * RECORD_BYTES);
    cut(log.lines, `${base}.jsonl`, start);
    fs.writeFileSync(log.lines, line);
    fs.writeFileSync(log.index, record);
  });
}

export function readEntries(base: string, from: number, end: number): string[] {
  const read = (log: OpenLog): string[] => {
    const entries: string[] = [];
    if (log.expires <= Date.now()) return entries;
    for (let entry = from; entry < Math.min(end, log.length); entry++) {
      const start = log.offsetOf(entry);
      entries.push(
        JSON.parse(readAt(log.lines, start, log.offsetOf(entry + 1) - start).toString()) as string,
      );
    }
    return entries;
  };
  return ifPresent(() => withLog(base, "r", read)) ?? [];
}

export const hasLog = (base: string): boolean => fs.existsSync(`${base}.index`);

/** 0 if there is no log. */
export const logExpiry = (base: string): number =>
  ifPresent(() => withLog(base, "r", (log) => log.expires)) ?? 0;

export function deleteLog(base: string): void {
  for (const ending of LOG_FILES) fs.rmSync(base + ending, { force: true });
}
