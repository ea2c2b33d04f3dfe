import { LlmethodError, messageOf } from "../../errors";
import { checkBigint, checkConstraints, checkKey, checkScalar } from "../json-schema/constraints";
import { describe, IssueTree, formatIssues, mismatch, show } from "./issues";
import { builtinName, isObject, setField, type Fields } from "../json";
import {
  declaresSome,
  hasUndeclaredList,
  matchKeyLoosely,
  resemblesLacking,
  retractsAnswer,
  unknownKey,
} from "./keys";
import { Media } from "../media";
import { mapOf } from "../key-order";
import { parseWhole } from "../reply/scan";
import { coerce, parseBigint, parseDate } from "./scalars";
import { UNKNOWN, type Property, type Shape } from "./shape";
import type { Attachment, Json } from "../types";
import { isSame, nearest, planOf, taggedBranches, UnionMemo } from "./unions";

/** How far a value is from the JSON that came. The lower reading wins. */
const EXACT = 0;
/** A key was taken as absent: it had null where that is no value, or it is excluded. */
const KEY_IGNORED = 1;
const REPAIRED = 2;

export interface DecodeOptions {
  /** `result` also drops an undeclared key from an object that lacks no property. */
  repair: "none" | "arguments" | "result";
  /** From `survey`: the numbers inside `unknown` values need a look. */
  hugeNumbers?: boolean;
  media?: Attachment[];
}

interface Reading {
  value: unknown;
  grade: number;
}

/** A list of one, such as `["spam"]`, in a place that takes no list. */
function isNeedlessList(shape: Shape, list: unknown[]): boolean {
  if (list.length !== 1 || list[0] === null || Array.isArray(list[0])) return false;
  return !shape.options.some(({ kind }) => kind === "array" || kind === "unknown");
}

/** A setter's own message may quote the value, so it is shown only where the value is. */
function mismatchOfSetter(error: unknown, value: unknown): IssueTree {
  return new IssueTree(
    (quote) => `${quote === show ? messageOf(error) : "its setter threw"}, got ${quote(value)}`,
  );
}

/** One walk from JSON to a program's value. The JSON must be within the depth limit. */
export class Decoder {
  /** The class instances that were built, for their rules to be checked. */
  instances: Map<object, Shape> | undefined;
  private grade = EXACT;
  /** How many of the enclosing unions are trying several branches. */
  private contests = 0;
  private memo: UnionMemo<Reading> | undefined;
  private insideString = false;
  /** A string has been read as the value that it stands for. */
  private metReference = false;

  constructor(private readonly options: DecodeOptions) {}

  get repaired(): boolean {
    return this.grade === REPAIRED;
  }

  /** The value, or an `IssueTree`. */
  decode(shape: Shape, json: unknown): unknown {
    if (Array.isArray(json) && isNeedlessList(shape, json) && this.mayRepair()) json = json[0];
    switch (shape.kind) {
      case "object":
        return isObject(json) ? this.object(shape, json) : this.unquote(shape, json);
      case "array":
        return Array.isArray(json) ? this.array(shape, json) : this.notArray(shape, json);
      case "union":
        return typeof json === "object" && json !== null
          ? this.union(shape, json)
          : this.scalarUnion(shape, json);
      case "unknown":
        return this.options.hugeNumbers || this.insideString ? this.unknown(json) : json;
      case "date": {
        const text = builtinName(json) === "Date" ? (json as Date).toJSON() : json;
        return (typeof text === "string" && parseDate(text)) || mismatch(shape, json);
      }
      case "bigint":
        return this.bigint(shape, json);
      case "undefined":
        return json === null || json === undefined ? undefined : mismatch(shape, json);
      case "media":
        return Media.fromMention(json, this.options.media) ?? mismatch(shape, json);
      case "reference":
        return this.reference(shape, json) ?? mismatch(shape, json);
    }
    const failure = checkScalar(shape, json);
    if (!failure) return json;
    const coerced = coerce(shape, json);
    return coerced !== undefined && this.mayRepair() ? (checkScalar(shape, coerced) ?? coerced) : failure;
  }

  private mayRepair(): boolean {
    this.grade = REPAIRED;
    return this.options.repair !== "none";
  }

  private reference({ lookUp }: Shape, json: unknown): unknown {
    const value = typeof json === "string" ? lookUp?.read(json) : undefined;
    this.metReference ||= value !== undefined;
    return value;
  }

  private bigint(shape: Shape, json: unknown): unknown {
    const isInteger = (typeof json === "bigint" || Number.isSafeInteger(json)) && this.mayRepair();
    const value = typeof json === "string" || isInteger ? parseBigint(String(json)) : undefined;
    return value === undefined ? mismatch(shape, json) : (checkBigint(shape, value) ?? value);
  }

  private unknown(json: unknown): unknown {
    if (typeof json === "bigint" || (typeof json === "number" && !Number.isFinite(json))) {
      return mismatch("a string, as this number is too large to hold exactly", json);
    }
    return Array.isArray(json)
      ? this.array(UNKNOWN, json)
      : isObject(json)
        ? this.object(UNKNOWN, json)
        : json;
  }

  /** Reads an object or array that was encoded twice. Once only, which keeps depth and time bounded. */
  private unquote(shape: Shape, json: unknown): unknown {
    const inner = typeof json === "string" && !this.insideString ? parseWhole(json) : undefined;
    if (inner === undefined || !this.mayRepair()) return mismatch(shape, json);
    this.insideString = true;
    const value = this.decode(shape, inner);
    this.insideString = false;
    return value;
  }

  private notArray(shape: Shape, json: unknown): unknown {
    const isItem = (item: Shape): boolean =>
      isObject(json)
        ? declaresSome(item, json) && !hasUndeclaredList(item, json)
        : typeof json === "string" && (item.literals?.has(json) ?? item.lookUp?.read(json) !== undefined);
    const isLoneItem = shape.prefix.length === 0 && shape.rest?.options.some(isItem);
    return isLoneItem && this.mayRepair() ? this.array(shape, [json]) : this.unquote(shape, json);
  }

  private array(shape: Shape, json: unknown[]): unknown {
    const items: unknown[] = [];
    let failure: IssueTree | undefined;
    for (let index = 0; index < json.length; index++) {
      const child = shape.child(index);
      const item = child ? this.decode(child, json[index]) : mismatch("no more items", json[index]);
      if (item instanceof IssueTree)
        (failure ??= checkConstraints(shape, json) ?? new IssueTree()).add(index, item);
      else items.push(item);
    }
    if (failure) return failure;
    const set = shape.isCollection ? new Set(items) : undefined;
    // The program's own objects differ by their handles, since they may look alike or contain themselves.
    const compared = this.metReference ? (set ? [...new Set(json)] : json) : set ? [...set] : items;
    return checkConstraints(shape, compared) ?? set ?? items;
  }

  private object(shape: Shape, json: Fields): unknown {
    const fields: Fields = {};
    let failure: IssueTree | undefined;
    let undeclared: string[] | undefined;
    let needed = shape.neededCount;
    // The hottest loop of a call, and `for…in` reads a field much faster than a list of keys does.
    for (const key in json) {
      const part = json[key];
      if (part === undefined) continue;
      const property = shape.properties.get(key);
      if (property) {
        if (property.needed) needed--;
        failure = this.property(property, part, fields, failure);
      } else if (shape.excludes(key)) {
        // A stored value may be older than the field's `@Exclude()`.
        this.grade = Math.max(this.grade, KEY_IGNORED);
      } else {
        (undeclared ??= []).push(key);
      }
    }
    if (undeclared || needed > 0) failure = this.remainder(shape, json, undeclared, fields, failure);
    return failure ?? checkConstraints(shape, fields) ?? this.build(shape, fields, json);
  }

  /** Decodes into `fields`, and returns the object's failure so far. */
  private property(
    property: Property,
    json: unknown,
    fields: Fields,
    failure?: IssueTree,
  ): IssueTree | undefined {
    const { key, shape, required } = property;
    const isNullForAbsent =
      json === null && (!required || shape.schema.default !== undefined) && !shape.takesNull;
    if (isNullForAbsent) this.grade = Math.max(this.grade, KEY_IGNORED);
    const value = json === undefined || isNullForAbsent ? this.absent(property) : this.decode(shape, json);
    if (value instanceof IssueTree) return (failure ?? new IssueTree()).add(key, value);
    if (value !== undefined || required) setField(fields, key, value);
    return failure;
  }

  private absent({ key, shape, required }: Property): unknown {
    const fallback = shape.schema.default;
    if (fallback === undefined || (this.options.repair === "none" && !required)) {
      const isNeeded = required && !shape.options.some(({ kind }) => kind === "undefined");
      return isNeeded ? new IssueTree(() => `missing; expected ${describe(shape)}`) : undefined;
    }
    // A copy, since the caller may change what it is given.
    const value = new Decoder({ repair: "arguments" }).decode(shape, JSON.parse(JSON.stringify(fallback)));
    if (!(value instanceof IssueTree)) return value;
    const problem = formatIssues(value.issues());
    throw new LlmethodError(
      "setup",
      `The default of "${key}" does not fit its type. Correct it:\n${problem}`,
    );
  }

  /** Deals with the keys that are not declared, and the properties that did not come. */
  private remainder(
    shape: Shape,
    json: Fields,
    undeclared: string[] | undefined,
    fields: Fields,
    failure: IssueTree | undefined,
  ): IssueTree | undefined {
    const lacking = new Set<Property>();
    for (const property of shape.properties.values()) {
      if (!Object.hasOwn(json, property.key) || json[property.key] === undefined) lacking.add(property);
    }
    const others: string[] = [];
    for (const key of undeclared ?? []) {
      const meant = lacking.size > 0 ? matchKeyLoosely(shape, key) : undefined;
      if (meant && this.mayRepair() && lacking.delete(meant))
        failure = this.property(meant, json[key], fields, failure);
      else others.push(key);
    }
    for (const key of others) {
      const isMisspelt = this.options.repair !== "none" && resemblesLacking(shape, key, lacking);
      const child = isMisspelt ? undefined : shape.child(key);
      if (!child && lacking.size === 0 && !retractsAnswer(key, json[key]) && this.mayDrop(shape, key))
        continue;
      const value = child ? (checkKey(shape, key) ?? this.decode(child, json[key])) : unknownKey(shape);
      if (value instanceof IssueTree) (failure ??= new IssueTree()).add(key, value, child !== undefined);
      else setField(fields, key, value);
    }
    for (const property of lacking) failure = this.property(property, undefined, fields, failure);
    return failure;
  }

  /** Not a second spelling of a property, nor a key that a rival branch may have been meant to take. */
  private mayDrop(shape: Shape, key: string): boolean {
    const isDictionary = shape.patterns.length > 0 || shape.properties.size === 0;
    if (this.options.repair !== "result" || this.contests > 0 || isDictionary) return false;
    return !matchKeyLoosely(shape, key) && this.mayRepair();
  }

  private build(shape: Shape, fields: Fields, json: Fields): unknown {
    if (shape.isCollection) return mapOf(fields, json);
    if (!shape.getClass) return fields;
    const instance = new (shape.getClass())();
    for (const [key, value] of Object.entries(fields)) {
      try {
        setField(instance as Fields, key, value);
      } catch (error) {
        // A setter may refuse a value.
        return new IssueTree().add(key, mismatchOfSetter(error, value));
      }
    }
    (this.instances ??= new Map()).set(instance, shape);
    return instance;
  }

  private scalarUnion(union: Shape, json: unknown): unknown {
    const { scalars } = planOf(union);
    const media = this.options.media && Media.fromMention(json, this.options.media);
    if (media && scalars.some(({ kind }) => kind === "media")) return media;
    const type = json === null ? "null" : typeof json;
    for (const branch of type === "string" ? scalars : []) {
      const referred = this.reference(branch, json);
      if (referred !== undefined) return referred;
    }
    for (const branch of scalars) {
      const isPlain = type !== "bigint" && (branch.kind === type || branch.literals?.has(json as Json));
      if (isPlain && !checkScalar(branch, json)) return json;
    }
    const value = this.choose(scalars, json, union);
    return value instanceof IssueTree &&
      scalars.length < union.branches.length &&
      /^\s*[[{]/.test(String(json))
      ? this.unquote(union, json)
      : value;
  }

  private union(union: Shape, json: object): unknown {
    const plan = planOf(union);
    if (plan.unknown) return this.decode(plan.unknown, json);
    if (builtinName(json) === "Date") return this.choose(plan.scalars, json, union);
    const branches =
      Array.isArray(json) || plan.objects.length === 0 ? plan.arrays : taggedBranches(plan, json as Fields);
    if (branches instanceof IssueTree) return branches;
    if (branches.length === 1 && this.contests === 0) return this.decode(branches[0]!, json);
    const results = (this.memo ??= new UnionMemo()).of(union);
    let reading = results.get(json);
    if (!reading) {
      const outer = this.grade;
      this.grade = EXACT;
      this.contests++;
      reading = { value: this.choose(branches, json, union), grade: this.grade };
      this.contests--;
      this.grade = outer;
      results.set(json, reading);
    }
    this.grade = Math.max(this.grade, reading.grade);
    return reading.value;
  }

  /** The most exact reading among the branches, provided that there is only one. */
  private choose(branches: Shape[], json: unknown, union: Shape): unknown {
    const outer = this.grade;
    const failures: IssueTree[] = [];
    let best = Infinity;
    let values: unknown[] = [];
    for (const branch of branches) {
      // Plain types that both fit exactly give the same value. Two classes do not.
      if (best === EXACT && !branch.getClass) continue;
      this.grade = EXACT;
      const value = this.decode(branch, json);
      if (value instanceof IssueTree) {
        if (isObject(json) || Array.isArray(json) || branch.kind === typeof json) failures.push(value);
      } else if (this.grade < best) [best, values] = [this.grade, [value]];
      else if (this.grade === best) values.push(value);
    }
    this.grade = outer;
    if (values.length === 0) return failures.length > 0 ? nearest(failures) : mismatch(union, json);
    if (values.length > 1 && isObject(json)) {
      // Of a class and its subclass with further optional fields, the one that lacks nothing was meant.
      const whole = values.filter(
        (value) => this.shapeOf(value)?.properties.size === Object.keys(json).length,
      );
      if (best === EXACT && whole.length === 1) values = whole;
    }
    const classes = new Set(values.flatMap((value) => this.shapeOf(value)?.getClass ?? []));
    if (classes.size > 1 || (best !== EXACT && !values.every((value) => isSame(value, values[0])))) {
      return new IssueTree(
        (quote) => `it can be read in more than one way; give exactly ${describe(union)}, got ${quote(json)}`,
      );
    }
    this.grade = Math.max(outer, best);
    return values[0];
  }

  private shapeOf(instance: unknown): Shape | undefined {
    return this.instances?.get(instance as object);
  }
}
