import { admitting, containers } from "../schema/codec/revive";
import type { Shape } from "../schema/codec/shape";
import { canonical, isObject, setField } from "../schema/json";
import { writtenKeys } from "../schema/key-order";
import type { Json, JsonObject, LookUp } from "../schema/types";
import type { RecordKind } from "./kinds";
import { partsOf, pathTo } from "./paths";
import type { QuoteSource } from "./quotes";
import { snapshotOf } from "./snapshot";

const HANDLES_IN_TEXT = /"@(\d+)"/g;

/** What a run must remember of its handles. */
export type RecordsMemory = {
  /** The highest handle of a chat's earlier turns. This run's begin after it, so that an old one means nothing. */
  after: number;
  /** The JSON of each record that a tool gave, by its handle. */
  fromTools: Record<string, string>;
};

/** The program's own value of each record that a tool gave, by its handle. State does not hold these. */
export interface OwnValues {
  get(handle: string): unknown;
  set(handle: string, value: unknown): void;
}

/** A record's declared JSON and, for an argument, its place, which leads to the reader's own object there. */
export type StoredRecord = { json: Json; path?: string };

interface Entry {
  json: Json;
  /** The program's own value. It is undefined where there is none, as after a resume in another process. */
  own: unknown;
  /** The place of an argument. */
  path?: string;
  /** The type parameters that it was passed as. */
  parameters?: string[];
  /** The declared part of `json` for each kind that was tried, and undefined where it does not fit. */
  projections?: Map<RecordKind, Json | undefined>;
  /** What the program gets for each kind that the model has named it as. */
  values?: Map<RecordKind, unknown>;
}

/** A string or a number is its own JSON, whatever has taken its place since. */
function ownPart(json: Json, own: unknown): unknown {
  return typeof own === typeof json && typeof own !== "object" ? json : own;
}

export function highestHandle(texts: Iterable<string>): number {
  let highest = 0;
  for (const text of texts)
    for (const [, digits] of text.matchAll(HANDLES_IN_TEXT)) highest = Math.max(highest, Number(digits));
  return Number.isSafeInteger(highest + 2 ** 32) ? highest : 0;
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
  /** The handles of each kind by their declared JSON. Made when first needed, and dropped when the records change. */
  readonly #byContent = new Map<RecordKind, Map<string, string>>();
  /** The handle that the model last wrote for each declared JSON of a `Ref`. */
  readonly #lastNamed = new Map<string, string>();
  #last: number;

  constructor(
    private readonly kinds: readonly RecordKind[],
    private readonly memory: RecordsMemory,
    private readonly ownValues: OwnValues = new Map(),
  ) {
    this.#last = memory.after;
  }

  /** The arguments with a handle on each record. `shape` marks those that are of a type parameter. */
  addArguments(json: JsonObject, values: Record<string, unknown>, shape: Shape): JsonObject {
    this.#reserve(json);
    const shown = this.#parts(json, values, [shape], "") as JsonObject;
    for (const handle of this.#entries.keys()) this.#shown.add(handle);
    for (const [handle, text] of Object.entries(this.memory.fromTools)) {
      const own = this.ownValues.get(handle);
      this.#entries.set(handle, { json: JSON.parse(text) as Json, own });
      this.#noteValue(own, handle);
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
    this.#byContent.clear();
    for (const [, digits] of text.matchAll(HANDLES_IN_TEXT))
      if (this.#entries.has(`@${digits}`)) this.#shown.add(`@${digits}`);
  }

  #reserve(json: Json): void {
    for (const [, digits] of JSON.stringify(json).matchAll(HANDLES_IN_TEXT)) this.#taken.add(`@${digits}`);
  }

  /** `places` are the declared types of an argument. A tool's result has none, and no `path`. */
  #visit(json: Json, own: unknown, places: Shape[], path: string | undefined): Json {
    // A date or a bigint is a string only in JSON. A parameter's default has no value of the program's.
    if (path !== undefined && typeof json === "string" && typeof (own ?? json) === "string")
      this.texts.push({ path, text: json });
    const entry: Entry = { json, own, path };
    entry.parameters = this.kinds.flatMap((kind) =>
      this.#isPassedAs(kind, entry, places) ? kind.parameter! : [],
    );
    const isRecord =
      entry.parameters.length > 0 || (isObject(json) && this.kinds.some((kind) => this.#fits(entry, kind)));
    // A record takes its handle before the records inside it do.
    const handle = isRecord ? this.#add(entry) : undefined;
    const options = [...new Set(places.flatMap((place) => place.options))];
    const shown = this.#parts(json, own, options, path);
    if (!handle) return shown;
    if (!isObject(shown)) return { handle, value: shown };
    let key = "handle";
    while (Object.hasOwn(shown, key)) key = `_${key}`;
    return { [key]: handle, ...shown };
  }

  #isPassedAs(kind: RecordKind, entry: Entry, places: Shape[]): boolean {
    // In a reply, null means that no item was chosen.
    if (!kind.parameter || entry.json === null) return false;
    if (places.length === 1 && places[0]!.schema["x-param"] === kind.parameter) return true;
    return places.some(({ schema }) => kind.isAmong(schema)) && this.#project(entry, kind) !== undefined;
  }

  #parts(json: Json, value: unknown, options: Shape[], path: string | undefined): Json {
    if (typeof json !== "object" || json === null) return json;
    const isList = Array.isArray(json);
    const entries: [string | number, Json][] = isList ? [...json.entries()] : Object.entries(json);
    const shapes = entries.reduce(
      (left, [key, part]) => admitting(left, key, part),
      containers(options, isList),
    );
    const own = partsOf(value, shapes);
    const earlier = own && snapshotOf(json);
    const shown = isList ? [] : {};
    if (writtenKeys.has(json)) writtenKeys.set(shown, writtenKeys.get(json)!);
    for (const [key, part] of entries) {
      const places = shapes.flatMap((shape) => shape.child(key) ?? []);
      const inner = path === undefined ? path : pathTo(path, key);
      setField(
        shown,
        key as string,
        this.#visit(part, earlier?.[key] ?? ownPart(part, own?.[key]), places, inner),
      );
    }
    return shown;
  }

  #add(entry: Entry): string {
    const { path, own } = entry;
    // An object that a tool gives again keeps its handle. Each argument has its own, by its place.
    let handle = path === undefined ? this.#handles.get(own) : undefined;
    if (handle !== undefined && this.#entries.get(handle)!.path !== undefined) return handle;
    while (handle === undefined) if (!this.#taken.has(`@${++this.#last}`)) handle = `@${this.#last}`;
    this.#entries.set(handle, entry);
    this.#byContent.clear();
    this.#noteValue(own, handle);
    if (path !== undefined) this.#byPath.set(path, entry);
    else {
      this.memory.fromTools[handle] = JSON.stringify(entry.json);
      this.ownValues.set(handle, own);
    }
    return handle;
  }

  #noteValue(value: unknown, handle: string): void {
    if (value !== undefined && !this.#handles.has(value)) this.#handles.set(value, handle);
  }

  #project(entry: Entry, kind: RecordKind): Json | undefined {
    const projections = (entry.projections ??= new Map<RecordKind, Json | undefined>());
    if (!projections.has(kind)) projections.set(kind, kind.project(entry.json));
    return projections.get(kind);
  }

  #fits(entry: Entry, kind: RecordKind): boolean {
    return kind.parameter
      ? entry.parameters?.includes(kind.parameter) === true
      : this.#project(entry, kind) !== undefined;
  }

  #entryOf(handle: string, kind: RecordKind): Entry | undefined {
    const entry = this.#shown.has(handle) ? this.#entries.get(handle) : undefined;
    return entry && this.#fits(entry, kind) ? entry : undefined;
  }

  /** The handles of one kind in order, or undefined if there are more than `most`. */
  list(kind: RecordKind, most: number): string[] | undefined {
    const handles: string[] = [];
    for (const handle of this.#entries.keys())
      if (this.#entryOf(handle, kind) && handles.push(handle) > most) return undefined;
    return handles;
  }

  #valueOf(entry: Entry, kind: RecordKind): unknown {
    const { own } = entry;
    if (own !== undefined && kind.parameter) return own;
    const values = (entry.values ??= new Map<RecordKind, unknown>());
    if (values.has(kind)) return values.get(kind);
    // A value whose JSON fits may still be of another type, with a string where a Date is declared.
    const isOfType = own !== undefined && kind.codec.encode(own).ok;
    const copy = isOfType ? undefined : kind.codec.restore({ json: this.#project(entry, kind)! });
    values.set(kind, copy ? (copy.ok ? copy.value : undefined) : own);
    return values.get(kind);
  }

  /**
   * The handle of this very value, or else of a record that has the same declared properties. Of several, it is
   * the one that the model last named, so that a hook which edits another argument does not change the record.
   */
  #handleOf(value: unknown, kind: RecordKind): string | undefined {
    const known = this.#handles.get(value);
    if (known !== undefined && this.#entryOf(known, kind)) return known;
    const encoded = kind.codec.encode(value);
    if (!encoded.ok) return undefined;
    const content = canonical(encoded.value.json);
    return (!kind.parameter && this.#lastNamed.get(content)) || this.#contentsOf(kind).get(content);
  }

  #contentsOf(kind: RecordKind): Map<string, string> {
    let contents = this.#byContent.get(kind);
    if (contents) return contents;
    this.#byContent.set(kind, (contents = new Map()));
    for (const handle of this.list(kind, Infinity)!.reverse())
      contents.set(canonical(this.#project(this.#entries.get(handle)!, kind)), handle);
    return contents;
  }

  /** The model writes a record as its handle. */
  onTheWire(kind: RecordKind): LookUp {
    return {
      expected: 'the "handle" of one of the items that you were given, which begins with @',
      read: (handle) => {
        const entry = this.#entryOf(handle, kind);
        if (!entry) return undefined;
        if (!kind.parameter) this.#lastNamed.set(canonical(this.#project(entry, kind)), handle);
        const value = this.#valueOf(entry, kind);
        this.#noteValue(value, handle);
        return value;
      },
      write: (value) => this.#handleOf(value, kind),
    };
  }

  /** Undefined if the value is not of this kind. */
  store(value: unknown, kind: RecordKind): StoredRecord | undefined {
    const encoded = value === null ? undefined : kind.codec.encode(value);
    const path = this.#entries.get(this.#handles.get(value) ?? "")?.path;
    return encoded?.ok ? { json: encoded.value.json, ...(path !== undefined && { path }) } : undefined;
  }

  load({ json, path = "" }: StoredRecord, kind: RecordKind): unknown {
    return this.#valueOf(this.#byPath.get(path) ?? { json, own: undefined }, kind);
  }
}
