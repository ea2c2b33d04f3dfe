import * as fs from "node:fs";
import { dirname } from "node:path";
import { checkVersion, decodeText, messageOf, refuse, replaceFileSync } from "../../internal";
import { fromVersion1, isExchange, RECORDING_VERSION, type Exchange, type Recording } from "./format";

const END_OF_EXCHANGE = "\n    }";
const END = "\n  ]\n}\n";

/** Writes a recording one exchange at a time. The first replaces the file, and the others extend it in place. */
export class RecordingFile {
  /** The size at which this object left the file. */
  #size: number | undefined;

  constructor(private readonly path: string) {}

  /** Whether the file still holds just what this object wrote. */
  get isIntact(): boolean {
    return this.#size === undefined || fs.statSync(this.path, { throwIfNoEntry: false })?.size === this.#size;
  }

  add(exchange: Exchange, model: string): void {
    if (!this.isIntact) {
      refuse(
        "replay",
        `something else wrote to ${this.path} during this recording. Give each test file a recording of its own.`,
      );
    }
    const text = `\n${JSON.stringify(exchange, null, 2)}`.replaceAll("\n", "\n    ") + END;
    if (this.#size === undefined) {
      const head = `{\n  "version": ${RECORDING_VERSION},\n  "model": ${JSON.stringify(model)},\n  "exchanges": [`;
      fs.mkdirSync(dirname(this.path), { recursive: true });
      replaceFileSync(this.path, head + text);
    } else {
      fs.truncateSync(this.path, this.#size - END.length);
      fs.appendFileSync(this.path, `,${text}`);
    }
    this.#size = fs.statSync(this.path).size;
  }
}

/** A process that is killed while it adds an exchange leaves the file unclosed. The finished exchanges still count. */
function closed(bytes: Buffer): Buffer {
  const last = bytes.lastIndexOf(END_OF_EXCHANGE);
  if (last < 0 || bytes.includes("\n}", last)) return bytes;
  return Buffer.concat([bytes.subarray(0, last), Buffer.from(END_OF_EXCHANGE + END)]);
}

export function readRecording(file: string): Recording {
  const again = "Mend it, or record it again with LLMETHOD_RECORD=1.";
  let read: Partial<Recording> | null = null;
  try {
    read = JSON.parse(decodeText(closed(fs.readFileSync(file)), file)) as Partial<Recording> | null;
  } catch (error) {
    refuse("replay", `${file} cannot be read as JSON in UTF-8 (${messageOf(error)}). ${again}`);
  }
  const version = Number(read?.version);
  if (version !== 1) checkVersion(read, RECORDING_VERSION, `replay: ${file}`);
  if (!read?.version || !Array.isArray(read.exchanges))
    refuse("replay", `${file} is not a recording. Give replay() another file.`);
  const exchanges = version === 1 ? read.exchanges.map(fromVersion1) : read.exchanges;
  const broken = exchanges.findIndex((each, index) => !isExchange(each, index, exchanges));
  if (broken >= 0) refuse("replay", `${file} lacks part of exchange ${broken + 1}. ${again}`);
  return { version, model: String(read.model), exchanges };
}
