import { messageOf, refuse } from "../../errors";
import { isObject } from "../../models/calls";

/** The fields of a request body. One that is undefined is left out. */
export type Body = Record<string, unknown>;

/** JSON, as text or as UTF-8. */
export type Serialised = string | Uint8Array;

/** `bytes` is for Node's dispatcher, and `text` for a `fetch` or an SDK's own methods. */
type Form = "text" | "bytes";

/** A part that later requests will send again, with its JSON in the form that was last asked for. */
interface Reusable {
  isGroup: boolean;
  form?: Form;
  pieces?: Serialised[];
}

/** A part at least this long is kept as UTF-8, since copying bytes costs far less than encoding them again. */
const MIN_ENCODED_CHARS = 512;

const encoder = new TextEncoder();
const decoder = new TextDecoder();
const reusables = new WeakMap<object, Reusable>();

/** Marks a part of a body, such as a message or a tool, that is to be serialised only once. It must not change. */
export function reusable<T extends object>(part: T): T {
  reusables.set(part, { isGroup: false });
  return part;
}

/** As `reusable`, for a part that is itself made of reusable parts. */
export function reusableGroup<T extends object>(group: T): T {
  reusables.set(group, { isGroup: true });
  return group;
}

/** A body as JSON. Only what is new in it is converted. A short body is text in either form. */
export function serialise(body: Body, form: Form): Serialised {
  const pieces = piecesOf(body, form);
  if (pieces.length === 1) return pieces[0]!;
  return Buffer.concat(pieces.map((piece) => (typeof piece === "string" ? Buffer.from(piece) : piece)));
}

export function asText(json: Serialised): string {
  return typeof json === "string" ? json : decoder.decode(json);
}

function reusedPieces(part: object, entry: Reusable, form: Form): Serialised[] {
  if (entry.form !== form) {
    const pieces = entry.isGroup ? piecesOf(part, form) : [stringify(part)];
    entry.pieces = form === "bytes" ? pieces.map(encodedIfLong) : pieces;
    entry.form = form;
  }
  return entry.pieces!;
}

function encodedIfLong(piece: Serialised): Serialised {
  return typeof piece === "string" && piece.length >= MIN_ENCODED_CHARS ? encoder.encode(piece) : piece;
}

/** The JSON of an object or an array, as pieces that are text and bytes in turn. */
function piecesOf(root: object, form: Form): Serialised[] {
  const pieces: Serialised[] = [];
  let text = "";

  function write(value: unknown): void {
    const entry = value === root ? undefined : reusables.get(value as object);
    if (entry) reusedPieces(value as object, entry, form).forEach(writePiece);
    else if (Array.isArray(value)) writeArray(value);
    else if (typeof value === "object" && value !== null) writeObject(value as Body);
    else text += stringify(value);
  }

  function writePiece(piece: Serialised): void {
    if (typeof piece === "string") return void (text += piece);
    pieces.push(text, piece);
    text = "";
  }

  function writeArray(items: unknown[]): void {
    text += "[";
    items.forEach((item, index) => {
      if (index > 0) text += ",";
      write(item);
    });
    text += "]";
  }

  function writeObject(fields: Body): void {
    let separator = "";
    text += "{";
    for (const name in fields) {
      if (fields[name] === undefined) continue;
      text += `${separator}${JSON.stringify(name)}:`;
      separator = ",";
      write(fields[name]);
    }
    text += "}";
  }

  write(root);
  pieces.push(text);
  return pieces;
}

/** Replaces half a surrogate pair, as left by cutting a text inside an emoji. Servers reject it as invalid JSON. */
function stringify(value: unknown): string {
  const text = JSON.stringify(value);
  if (!text.includes("\\ud")) return text;
  return text.replace(/\\\\|\\ud[89a-f]../g, (escape) => (escape === "\\\\" ? escape : "\ufffd"));
}

/** Lays the user's own fields over ours: objects merge, arrays join, and anything else replaces. */
export function withFields(body: Body, fields: Body | undefined): Body {
  if (!fields) return body;
  for (const [name, value] of Object.entries(checkedJson(fields))) {
    const ours = body[name];
    if (Array.isArray(ours) && Array.isArray(value)) body[name] = [...ours, ...value];
    else body[name] = isObject(ours) && isObject(value) ? { ...ours, ...value } : value;
  }
  return body;
}

function checkedJson(fields: Body): Body {
  try {
    return JSON.parse(JSON.stringify(fields)) as Body;
  } catch (error) {
    return refuse("providerOptions", `it must be JSON (${messageOf(error)}).`);
  }
}
