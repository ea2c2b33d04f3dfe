import { admitting, children, containers } from "../schema/codec/revive";
import type { Shape } from "../schema/codec/shape";
import { builtinName, canonical, isObject, setField } from "../schema/json";
import type { Json, JsonObject, LookUp } from "../schema/types";
import type { RecordKind } from "./kinds";
import type { QuoteSource } from "./quotes";

const HANDLE = /^@\d+$/;
const HANDLES_IN_TEXT = /"@(\d+)"/g;

/** What a run must remember of its handles. */
export type RecordsMemory = {
  /** The highest handle of a chat's earlier turns. This run's begin after it, so that an old one means nothing. */
  after: number;
  /** The JSON of each record that a tool gave, by its handle. */
  fromTools: Record<string, string>;
};

interface Entry {
  json: Json;
  /** The program's own value. It is absent for a tool's record after a resume. */
  own?: { value: unknown };
  /** For an argument: its place, and the type parameter that it was passed as, if any. */
  path?: string;
  parameter?: string;
  /** The declared part of `json` for each kind that was tried, and undefined where it does not fit. */
  projections: Map<RecordKind, Json | undefined>;
}

export function highestHandle(texts: Iterable<string>): number {
  let highest = 0;
  for (const text of texts)
    for (const [, digits] of text.matchAll(HANDLES_IN_TEXT)) highest = Math.max(highest, Number(digits));
  return Number.isSafeInteger(highest + 2 ** 32) ? highest : 0;
}

/** The part of a program's value that became `key` of its JSON. */
function partsOf(value: unknown): (key: string | number) => unknown {
  const name = builtinName(value);
  if (name === "Map") return (key) => (value as Map<unknown, unknown>).get(key);
  const parts = (name === "Set" ? [...(value as Set<unknown>)] : value) as
    Record<string, unknown> | undefined;
  // What `toJSON` gave has no part of the value's own.
  return typeof parts?.toJSON === "function" ? () => undefined : (key) => parts?.[key];
}

/** The records that one run has shown its model, each under a short handle such as `@7`. */
export class Records {
  /** The strings among the arguments. */
  readonly texts: QuoteSource[] = [];
  readonly #entries = new Map<string, Entry>();
  readonly #handles = new Map<unknown, string>();
  readonly #byPath = new Map<string, Entry>();
  /** Strings in the data that look like handles, such as ids. No record gets one of these. */
  readonly #taken = new Set<string>();
  /** The handles that the model has read. Middleware may have kept a tool's record from it. */
  readonly #shown = new Set<string>();
  #last: number;

  constructor(
    private readonly kinds: readonly RecordKind[],
    private readonly memory: RecordsMemory,
  ) {
    this.#last = memory.after;
  }

  /** The arguments with a handle on each record. `shape` marks those that are of a type parameter. */
  addArguments(json: JsonObject, values: Record<string, unknown>, shape: Shape): JsonObject {
    this.#reserve(json);
    const shown = this.#parts(json, values, [shape], "") as JsonObject;
    for (const handle of this.#entries.keys()) this.#shown.add(handle);
    for (const [handle, text] of Object.entries(this.memory.fromTools)) {
      this.#entries.set(handle, { json: JSON.parse(text) as Json, projections: new Map() });
      this.#last = Math.max(this.#last, Number(handle.slice(1)));
    }
    return shown;
  }

  /** A tool's result with a handle on each record. */
  addResult(json: Json, value: unknown): Json {
    this.#reserve(json);
    return this.#visit(json, value, [], undefined);
  }

  /** Notes the handles in a tool's message, as the model reads it. */
  noteShown(text: string): void {
    for (const [, digits] of text.matchAll(HANDLES_IN_TEXT))
      if (this.#entries.has(`@${digits}`)) this.#shown.add(`@${digits}`);
  }

  #reserve(json: Json): void {
    for (const [, digits] of JSON.stringify(json).matchAll(HANDLES_IN_TEXT)) this.#taken.add(`@${digits}`);
  }

  /** `path` is undefined in a tool's result. */
  #visit(json: Json, value: unknown, shapes: Shape[], path: string | undefined): Json {
    if (path !== undefined && typeof value === "string") this.texts.push({ path, text: value });
    const entry: Entry = { json, own: value === undefined ? undefined : { value }, projections: new Map() };
    const marks = shapes.map(({ schema }) => schema["x-param"]);
    const kind = this.kinds.find(
      (each) =>
        (each.parameter ? marks.includes(each.parameter) : isObject(json)) &&
        this.#project(entry, each) !== undefined,
    );
    // A record takes its handle before the records inside it do.
    const handle = kind && this.#add(Object.assign(entry, { path, parameter: marks.find(Boolean) }));
    const shown = this.#parts(
      json,
      value,
      shapes.flatMap(({ options }) => options),
      path,
    );
    if (!handle) return shown;
    if (!isObject(shown)) return { handle, value: shown };
    let key = "handle";
    while (Object.hasOwn(shown, key)) key = `_${key}`;
    return { [key]: handle, ...shown };
  }

  #parts(json: Json, value: unknown, options: Shape[], path: string | undefined): Json {
    if (typeof json !== "object" || json === null) return json;
    const isList = Array.isArray(json);
    const entries: [string | number, Json][] = isList ? [...json.entries()] : Object.entries(json);
    const shapes = entries.reduce(
      (left, [key, part]) => admitting(left, key, part),
      containers(options, isList),
    );
    const own = partsOf(value);
    const shown = isList ? [] : {};
    for (const [key, part] of entries) {
      const inner =
        path === undefined ? path : isList ? `${path}[${key}]` : path ? `${path}.${key}` : String(key);
      const places = [...shapes.flatMap((shape) => shape.child(key) ?? []), ...children(shapes, key)];
      setField(shown, key as string, this.#visit(part, own(key), places, inner));
    }
    return shown;
  }

  #add(entry: Entry): string {
    const { path } = entry;
    const value = entry.own?.value;
    // An object that a tool gives again keeps its handle. Each argument has its own, by its place.
    let handle = path === undefined ? this.#handles.get(value) : undefined;
    if (handle !== undefined && this.#entries.get(handle)!.path !== undefined) return handle;
    while (handle === undefined) if (!this.#taken.has(`@${++this.#last}`)) handle = `@${this.#last}`;
    this.#entries.set(handle, entry);
    if (entry.own && !this.#handles.has(value)) this.#handles.set(value, handle);
    if (path === undefined) this.memory.fromTools[handle] = JSON.stringify(entry.json);
    else this.#byPath.set(path, entry);
    return handle;
  }

  #project(entry: Entry, kind: RecordKind): Json | undefined {
    if (!entry.projections.has(kind)) entry.projections.set(kind, kind.project(entry.json));
    return entry.projections.get(kind);
  }

  #entryOf(handle: string, kind: RecordKind): Entry | undefined {
    const entry = this.#shown.has(handle) ? this.#entries.get(handle) : undefined;
    const fits =
      entry &&
      (kind.parameter ? entry.parameter === kind.parameter : this.#project(entry, kind) !== undefined);
    return fits ? entry : undefined;
  }

  /** The handles of one kind in order, or undefined if there are more than `most`. */
  list(kind: RecordKind, most: number): string[] | undefined {
    const handles: string[] = [];
    for (const handle of this.#entries.keys())
      if (this.#entryOf(handle, kind) && handles.push(handle) > most) return undefined;
    return handles;
  }

  #valueOf(entry: Entry, kind: RecordKind): unknown {
    if (entry.own) return entry.own.value;
    const restored = kind.codec.restore({ json: this.#project(entry, kind)! });
    if (!restored.ok) return undefined;
    entry.own = { value: restored.value };
    return restored.value;
  }

  /** The handle of this very value, or else of the first record that has the same declared properties. */
  handleOf(value: unknown, kind: RecordKind): string | undefined {
    const known = this.#handles.get(value);
    if (known !== undefined && this.#entryOf(known, kind)) return known;
    const encoded = kind.codec.encode(value);
    const wanted = encoded.ok ? canonical(encoded.value.json) : undefined;
    for (const handle of wanted === undefined ? [] : this.#entries.keys()) {
      const entry = this.#entryOf(handle, kind);
      if (entry && canonical(this.#project(entry, kind)) === wanted) return handle;
    }
    return undefined;
  }

  /** The model writes a record as its handle. */
  onTheWire(kind: RecordKind): LookUp {
    return {
      expected: 'the "handle" of one of the items that you were given, which begins with @',
      read: (text) => {
        const entry = HANDLE.test(text.trim()) ? this.#entryOf(text.trim(), kind) : undefined;
        return entry && this.#valueOf(entry, kind);
      },
      write: (value) => this.handleOf(value, kind),
    };
  }

  /** A stored record is its JSON and, for an argument, its place, which leads to the reader's own object there. */
  inStorage(kind: RecordKind): LookUp {
    return {
      expected: "a stored record",
      read: (text) => {
        const [path, json] = JSON.parse(text) as [string | null, Json];
        return this.#valueOf(this.#byPath.get(path ?? "") ?? { json, projections: new Map() }, kind);
      },
      write: (value) => {
        const encoded = kind.codec.encode(value);
        const path = this.#entries.get(this.#handles.get(value) ?? "")?.path;
        return encoded.ok ? JSON.stringify([path ?? null, encoded.value.json]) : undefined;
      },
    };
  }
}
