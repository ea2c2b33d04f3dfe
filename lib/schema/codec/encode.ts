import { checkBigint, checkConstraints, checkKey, checkScalar } from "../json-schema/constraints";
import { IssueTree, mismatch } from "./issues";
import { excludedKeys } from "./excluded";
import { builtinName, isObject, setField, type Fields } from "../json";
import { noteOrder, ordersIn } from "../key-order";
import { MAX_DEPTH, TOO_DEEP } from "../limits";
import { Media } from "../media";
import { UNKNOWN, type Shape } from "./shape";
import type { Attachment, Checked, Encoded, Json } from "../types";
import { nearest, planOf, taggedBranches, UnionMemo } from "./unions";

interface Writing {
  json: unknown;
  /** How many values it holds. Of two branches that fit, the one that keeps more wins. */
  size: number;
}

export function encode(shape: Shape, value: unknown): Checked<Encoded> {
  const encoder = new Encoder();
  const json = encoder.encode(shape, value);
  if (json instanceof IssueTree) return { ok: false, issues: json.redactedIssues(), value };
  const encoded: Encoded = encoder.metMedia ? detachMedia(json) : { json: json as Json };
  if (encoder.metOrder) encoded.order = ordersIn(encoded.json);
  return { ok: true, value: encoded };
}

/** Done last, so that only the media of the chosen branches are numbered. */
function detachMedia(mixed: unknown): Encoded {
  const media: Attachment[] = [];
  // In place, since the order of a `Map` is noted for the very object.
  function detach(part: unknown): unknown {
    if (part instanceof Media) return Media.mention(media.push(part.attachment) - 1);
    if (typeof part !== "object" || part === null) return part;
    for (const [key, inner] of Object.entries(part)) {
      const detached = detach(inner);
      if (detached !== inner) setField(part as Fields, key, detached);
    }
    return part;
  }
  return { json: detach(mixed) as Json, media };
}

class Encoder {
  metMedia = false;
  metOrder = false;
  private size = 0;
  private readonly ancestors: unknown[] = [];
  /** Ends the walk, which a cycle with two ways round would otherwise make endless. */
  private overflow: IssueTree | undefined;
  private memo: UnionMemo<Writing> | undefined;

  /** The JSON, with `Media` still in it, or an `IssueTree`. */
  encode(shape: Shape, value: unknown): unknown {
    this.size++;
    if (shape.callsToJson) value = jsonOf(value);
    else if (isDictionary(shape) && isObject(value)) value = publicFormOf(value);
    switch (shape.kind) {
      case "object":
      case "array":
        return this.container(shape, value);
      case "union":
        return this.union(shape, value);
      case "unknown":
        return this.unknown(value);
      case "undefined":
        return null;
      case "date": {
        const text = builtinName(value) === "Date" && (value as Date).toJSON();
        if (!text) return mismatch("a valid Date", value);
        return shape.schema.format === "date" ? text.slice(0, text.indexOf("T")) : text;
      }
      case "bigint":
        if (typeof value !== "bigint") return mismatch("a bigint", value);
        return checkBigint(shape, value) ?? String(value);
      case "media":
        this.metMedia = true;
        return value instanceof Media ? value : mismatch(shape, value);
      case "reference":
        return (
          shape.lookUp!.write(value) ?? new IssueTree(() => "is not among the values that the call was given")
        );
      default:
        return checkScalar(shape, value) ?? value;
    }
  }

  /** As `JSON.stringify` would, and also for what it would lose or throw on. */
  private unknown(value: unknown): unknown {
    if (value instanceof Media) {
      this.metMedia = true;
      return value;
    }
    const plain = publicFormOf(value);
    if (typeof (plain as Fields | undefined)?.then === "function") return mismatch("an awaited value", plain);
    if (typeof plain === "bigint") return String(plain);
    if (typeof plain === "number") return Number.isFinite(plain) ? plain : mismatch("a finite number", plain);
    if (typeof plain === "string" || typeof plain === "boolean") return plain;
    if (typeof plain !== "object" || plain === null) return null;
    return hidesItems(plain) ? mismatch("an array of its items", plain) : this.container(UNKNOWN, plain);
  }

  private container(shape: Shape, value: unknown): unknown {
    const name = builtinName(value);
    // Objects as keys would collide as text, so such a Map goes as a list of pairs.
    const hasOtherKeys =
      name === "Map" && [...(value as Map<unknown, unknown>).keys()].some((key) => Object(key) === key);
    const isList = name === "Array" || name === "Set" || (shape === UNKNOWN && hasOtherKeys);
    if (shape !== UNKNOWN && !holds(shape, value, name)) {
      return mismatch(shape.isCollection ? (shape.kind === "array" ? "a Set" : "a Map") : shape, value);
    }
    if (this.ancestors.length >= MAX_DEPTH) {
      const isCycle = new Set(this.ancestors).size < this.ancestors.length;
      return (this.overflow = new IssueTree(() =>
        isCycle ? "contains itself, and JSON cannot hold a cycle" : TOO_DEEP,
      ));
    }
    this.ancestors.push(value);
    const json = isList
      ? this.array(shape, name === "Array" ? (value as unknown[]) : [...(value as Iterable<unknown>)])
      : this.object(
          shape,
          (name === "Map" ? Object.fromEntries(value as Map<string, unknown>) : value) as Fields,
        );
    this.ancestors.pop();
    if (name === "Map" && !isList && !(json instanceof IssueTree))
      this.metOrder = noteOrder(json as Fields, (value as Map<unknown, unknown>).keys()) || this.metOrder;
    return json;
  }

  private array(shape: Shape, list: unknown[]): unknown {
    const json: unknown[] = [];
    let failure: IssueTree | undefined;
    let { length } = list;
    // The optional items of a tuple may be there as undefined.
    while (
      length > (shape.schema.minItems ?? 0) &&
      length <= shape.prefix.length &&
      list[length - 1] === undefined
    )
      length--;
    for (let index = 0; index < length && !this.overflow; index++) {
      const child = shape.child(index);
      const item = child ? this.encode(child, list[index]) : mismatch("no more items", list[index]);
      if (item instanceof IssueTree) (failure ??= new IssueTree()).add(index, item);
      else json.push(item);
    }
    return failure ?? checkConstraints(shape, json) ?? json;
  }

  private object(shape: Shape, value: Fields): unknown {
    const json: Fields = {};
    let failure: IssueTree | undefined;
    // An instance that a model filled is stored whole. The analyser has left out what a model may not fill.
    const isExcluded = shape.getClass ? undefined : excludedKeys(value);
    for (const { key, shape: child, required } of shape.properties.values()) {
      if (isExcluded?.(key)) continue;
      const field = key in Object.prototype && !Object.hasOwn(value, key) ? undefined : value[key];
      // Without strictNullChecks, and in database rows, null stands for an optional property that is absent.
      const isAbsent = field === undefined || (field === null && !child.takesNull);
      const fallback = isAbsent ? child.schema.default : undefined;
      if (isAbsent && !required && fallback === undefined) continue;
      const part = fallback === undefined ? this.encode(child, field) : fallback;
      // What the value lacks must not make this branch of a union look fuller.
      if (field === undefined && fallback === undefined) this.size--;
      if (part instanceof IssueTree) (failure ??= new IssueTree()).add(key, part);
      else setField(json, key, part);
      if (this.overflow) return failure;
    }
    for (const key of shape.rest || shape.patterns.length > 0 ? Object.keys(value) : []) {
      const child = shape.properties.has(key) ? undefined : shape.child(key);
      if (!child || isExcluded?.(key) || value[key] === undefined || typeof value[key] === "function")
        continue;
      const part = checkKey(shape, key) ?? this.encode(child, value[key]);
      if (part instanceof IssueTree) (failure ??= new IssueTree()).add(key, part, true);
      else setField(json, key, part);
      if (this.overflow) return failure;
    }
    return failure ?? checkConstraints(shape, json) ?? json;
  }

  private union(union: Shape, value: unknown): unknown {
    if (value === undefined && union.takesNull) return null;
    for (const { lookUp } of union.branches) {
      const written = lookUp?.write(value);
      if (written !== undefined) return written;
    }
    const own = hasToJson(value) ? union.branches.filter(({ callsToJson }) => callsToJson) : [];
    // What `toJSON` hides must not come back through a branch that keeps more.
    const json = own.length > 0 ? this.among(own, own[0]!, value) : undefined;
    if (json !== undefined && (this.overflow || !(json instanceof IssueTree))) return json;
    const branches = branchesFor(union, value);
    return branches instanceof IssueTree ? branches : this.among(branches, union, value);
  }

  private among(branches: Shape[], union: Shape, value: unknown): unknown {
    if (branches.length <= 1) return branches[0] ? this.encode(branches[0], value) : mismatch(union, value);
    const results = (this.memo ??= new UnionMemo()).of(union);
    const outer = this.size;
    const writing = results.get(value) ?? this.fullest(branches, value);
    results.set(value, writing);
    this.size = outer + writing.size;
    return writing.json;
  }

  private fullest(branches: Shape[], value: unknown): Writing {
    const failures: IssueTree[] = [];
    let best: Writing | undefined;
    for (const branch of branches) {
      this.size = 0;
      const json = this.encode(branch, value);
      if (this.overflow) return { json, size: 0 };
      if (json instanceof IssueTree) failures.push(json);
      else if (!best || this.size > best.size) best = { json, size: this.size };
    }
    return best ?? { json: nearest(failures), size: 0 };
  }
}

function hasToJson(value: unknown): value is { toJSON(): unknown } {
  return isObject(value) && typeof value.toJSON === "function";
}

function jsonOf(value: unknown): unknown {
  return hasToJson(value) ? value.toJSON() : value;
}

/** What may be sent of a value whose type names no properties. */
function publicFormOf(value: unknown): unknown {
  // An error's own properties leave out its message, and often hold a request with its credentials.
  const isError = value instanceof Error || builtinName(value) === "Error";
  return isError ? { name: (value as Error).name, message: (value as Error).message } : jsonOf(value);
}

/** True of a generator or `Headers`, which would go as `{}`. Reading a generator would use it up. */
function hidesItems(value: object): boolean {
  if (!(Symbol.iterator in value) || ArrayBuffer.isView(value)) return false;
  return !["Array", "Set", "Map"].includes(builtinName(value)) && Object.keys(value).length === 0;
}

function isDictionary({ kind, isCollection, properties }: Shape): boolean {
  return kind === "object" && !isCollection && properties.size === 0;
}

/** Whether the value is the right sort of container. `name` is its `builtinName`. */
function holds({ kind, isCollection }: Shape, value: unknown, name: string): boolean {
  if (kind === "array") return name === (isCollection ? "Set" : "Array");
  if (isCollection) return name === "Map";
  return isObject(value) && !["Map", "Set", "Date", "Promise"].includes(name) && !(value instanceof Media);
}

function branchesFor(union: Shape, value: unknown): Shape[] | IssueTree {
  const plan = planOf(union);
  if (plan.unknown) return [plan.unknown];
  const name = builtinName(value);
  if (isObject(value) && name === "Object" && !(value instanceof Media)) return taggedBranches(plan, value);
  const kind = value instanceof Media ? "media" : name.toLowerCase();
  return union.branches.filter((branch) =>
    branch.kind === "array" || branch.kind === "object"
      ? holds(branch, value, name)
      : branch.kind === kind || branch.literals?.has(value as Json),
  );
}
