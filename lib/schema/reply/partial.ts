import type { Outline, PartialReader, ReadOptions } from "../codec/codec";
import { setField, type Fields } from "../json";
import { JsonParser, type ParserListener } from "./parser";
import { admitting, children, containers, typeContainer, typeScalar, WITHHELD } from "../codec/revive";
import { shapeOf, type Shape } from "../codec/shape";
import { introducesExample } from "./doubts";
import { closingTagOf, REASONING_TAG } from "./reasoning";
import { scanReply } from "./scan";
import { TextReader } from "./text";
import type { Json } from "../types";

export { revive } from "../codec/revive";

/** A snapshot copies the open containers. It may copy this much, and more for each character since the last. */
const FREE_COPYING = 256;
const COPYING_PER_CHARACTER = 8;
/** Until a reply is this long, every snapshot is taken whatever it costs. */
const SMALL_REPLY = 4096;
/** What copying a key costs, in array items. */
const KEY_COST = 8;

const HAS_TAG = new RegExp(REASONING_TAG, "i");
const ENDS_IN_TAG = new RegExp(`(?:${REASONING_TAG})$`, "i");
const ONLY_A_FENCE = /^\s*(?:```\w*\s*)?$/;
const BEFORE_A_LIST = /(?:^|```\w*)\s*$/;
/** How much of the text before a piece of JSON is kept. */
const PROSE_LENGTH = 200;

export function partialReader(
  { form, schema, lookUps }: Outline,
  { tools = [] }: ReadOptions = {},
): PartialReader {
  const shape = shapeOf({ schema, lookUps });
  return form === "text"
    ? new TextReader(tools, shape.kind === "undefined")
    : new JsonReader(shape, form === "wrapped");
}

/** An open object or array. It has no shapes if its place cannot hold it. */
interface Frame {
  shapes: Shape[];
  /** Its finished parts, typed. */
  parts: unknown[] | Fields;
  /** Where the next part goes, and what it may be. */
  key: string | number;
  next: Shape[];
  cost: number;
  /** Something in it has been written to `Draft.output`. */
  hasOutput?: true;
}

/** Builds the typed value of one piece of JSON, which may turn out not to be the answer. */
class Draft implements ParserListener {
  readonly parser = new JsonParser({ listener: this });
  /** The JSON of the parts that the type declares, written since it was last taken. */
  output = "";
  /** Unknown until a key shows that this is the answer, and whether it has a wrapper. */
  layout: "unknown" | "bare" | "wrapped" = "unknown";
  items: Json[] = [];
  itemCount = 0;
  changed = false;
  /** How much of the open string the last snapshot had. */
  shownString: number | undefined;
  /** Of a snapshot. */
  cost = 0;
  private readonly frames: Frame[] = [];
  private finished: unknown = WITHHELD;
  private isWritingString = false;

  constructor(
    private readonly result: Shape,
    private readonly wrapperExpected: boolean,
  ) {}

  private get top(): Frame | undefined {
    return this.frames[this.frames.length - 1];
  }

  open(isArray: boolean): void {
    const shapes = containers(this.top?.next ?? this.result.options, isArray);
    const next = isArray ? children(shapes, 0) : [];
    if (shapes.length > 0 || !this.top) this.write(isArray ? "[" : "{");
    this.frames.push({ shapes, parts: isArray ? [] : {}, key: isArray ? 0 : "", next, cost: KEY_COST });
    this.cost += KEY_COST;
    this.changed ||= shapes.length > 0;
  }

  /** Writes the start of a value, after its comma and key. */
  private write(start: string): void {
    const frame = this.top;
    if (frame?.hasOutput) this.output += ",";
    if (typeof frame?.key === "string") this.output += `${JSON.stringify(frame.key)}:`;
    if (frame) frame.hasOutput = true;
    this.output += start;
  }

  text(piece: string): void {
    if (!this.isWritingString && !this.takesAnyString) return;
    if (!this.isWritingString) this.write('"');
    this.isWritingString = true;
    this.output += JSON.stringify(piece).slice(1, -1);
  }

  key(key: string): void {
    const frame = this.top!;
    frame.key = key;
    frame.next = children(frame.shapes, key);
    if (this.frames.length > 1 || this.layout === "bare") return;
    const isDeclared = frame.next.length > 0 && !(key === "result" && this.wrapperExpected);
    if (this.layout === "unknown" && (isDeclared || key === "result"))
      this.layout = isDeclared ? "bare" : "wrapped";
    if (this.layout === "wrapped") frame.next = key === "result" ? this.result.options : [];
  }

  value(json: unknown, closed: boolean): void {
    const own = closed ? this.frames.pop()! : undefined;
    const frame = this.top;
    let value: unknown;
    if (own) {
      this.cost -= own.cost;
      if (own.shapes.length > 0 || !frame) this.output += Array.isArray(own.parts) ? "]" : "}";
      value = own.shapes.length > 0 ? typeContainer(own.shapes, own.parts) : WITHHELD;
    } else {
      value = typeScalar(frame!.next, json);
      this.changed ||= value !== WITHHELD && (typeof value !== "string" || value.length !== this.shownString);
      this.shownString = undefined;
      if (this.isWritingString) this.output += '"';
      else if (value !== WITHHELD) this.write(typeof json === "string" ? JSON.stringify(json) : String(json));
      this.isWritingString = false;
    }
    if (this.frames.length === (this.layout === "wrapped" ? 1 : 0) && value !== WITHHELD)
      this.finished = value;
    if (frame) this.add(frame, json, value);
  }

  private add(frame: Frame, json: unknown, value: unknown): void {
    const { key, parts } = frame;
    frame.shapes = admitting(frame.shapes, key, json);
    if (value !== WITHHELD) {
      const cost = Array.isArray(parts) && !frame.shapes[0]?.isCollection ? 1 : KEY_COST;
      frame.cost += cost;
      this.cost += cost;
      put(parts, key, value);
    }
    if (typeof key === "string") return;
    // In a tuple, what follows a withheld item would land in the wrong place.
    const isShifted =
      (parts as unknown[]).length <= key && frame.shapes.some(({ prefix }) => prefix.length > 0);
    frame.key = key + 1;
    frame.next = isShifted ? [] : children(frame.shapes, key + 1);
    if (frame.shapes.length === 0 || this.frames.length !== (this.layout === "wrapped" ? 2 : 1)) return;
    this.items.push(json as Json);
    // `[1]` may be a footnote.
    if (++this.itemCount > 1 || typeof json !== "number")
      this.layout = this.layout === "wrapped" ? "wrapped" : "bare";
  }

  /** The string that is still arriving, if its place takes any string. */
  get openString(): string | undefined {
    const text = this.parser.openString;
    return text !== undefined && this.takesAnyString ? text : undefined;
  }

  private get takesAnyString(): boolean {
    return this.top!.next.some(({ kind }) => kind === "string" || kind === "unknown");
  }

  /** The value so far, or `WITHHELD`. */
  copy(): unknown {
    if (this.finished !== WITHHELD) return this.finished;
    let value: unknown = this.openString ?? WITHHELD;
    for (let depth = this.frames.length - 1; depth >= (this.layout === "wrapped" ? 1 : 0); depth--) {
      const { shapes, parts, key } = this.frames[depth]!;
      if (shapes.length === 0) continue;
      const copy = Array.isArray(parts) ? parts.slice() : { ...parts };
      if (value !== WITHHELD) put(copy, key, value);
      value = typeContainer(shapes, copy);
    }
    return value;
  }
}

function put(parts: unknown[] | Fields, key: string | number, value: unknown): void {
  if (Array.isArray(parts)) parts.push(value);
  else setField(parts, key as string, value);
}

class JsonReader implements PartialReader {
  private draft: Draft | undefined;
  /** The draft is offered as an example, so none of it is shown. */
  private isExample = false;
  /** The end of the text so far, for spotting tags, fences and examples. */
  private prose = "";
  /** Inside reasoning: the tag that will end it, and the prose that came before it. */
  private reasoning: { closing: string; prose: string } | undefined;
  private followsProse = false;
  private length = 0;
  private lengthAtSnapshot = 0;

  constructor(
    private readonly result: Shape,
    private readonly wrapperExpected: boolean,
  ) {}

  /** The draft, once it is known to be the answer. */
  private get answer(): Draft | undefined {
    return this.isExample || this.draft?.layout === "unknown" ? undefined : this.draft;
  }

  push(text: string): string {
    // Reasoning with no opening tag comes in one piece with its closing tag, and may hold drafts of the answer.
    let at = this.length === 0 && HAS_TAG.test(text) ? scanReply(text, { listExpected: false }).start : 0;
    this.length += text.length;
    while (at < text.length) {
      if (!this.draft) {
        at = this.skipProse(text, at);
        continue;
      }
      const { draft } = this;
      const end = draft.parser.push(text, at);
      if (this.answer) {
        const { output } = draft;
        draft.output = "";
        return output;
      }
      // What broke may be the start of a tag, such as `[THINK]`.
      this.prose = (this.prose + text.slice(at, end)).slice(-PROSE_LENGTH);
      if (draft.parser.status !== "open") this.draft = undefined;
      at = end;
    }
    return "";
  }

  /** Reads up to the next bracket that may open the answer, and begins a draft there. */
  private skipProse(text: string, at: number): number {
    for (; at < text.length; at++) {
      const char = text[at]!;
      if (!this.reasoning && (char === "{" || (char === "[" && BEFORE_A_LIST.test(this.prose)))) {
        this.followsProse = !ONLY_A_FENCE.test(this.prose);
        this.isExample = this.followsProse && introducesExample(this.prose);
        this.draft = new Draft(this.result, this.wrapperExpected);
        break;
      }
      this.prose = this.prose.slice(-PROSE_LENGTH) + char;
      const tag = /[>\]▷t]/.test(char) && ENDS_IN_TAG.exec(this.prose.slice(-40))?.[0].toLowerCase();
      if (tag) this.readTag(tag);
    }
    return at;
  }

  private readTag(tag: string): void {
    const { reasoning } = this;
    const closing = closingTagOf(tag);
    if (closing) this.reasoning ??= { closing, prose: this.prose.slice(0, -tag.length) };
    else if (!reasoning || tag === reasoning.closing)
      [this.prose, this.reasoning] = [reasoning?.prose ?? "", undefined];
  }

  snapshot(): { value: unknown } | undefined {
    const draft = this.answer;
    if (!draft) return undefined;
    const stringLength = draft.openString?.length;
    if (!draft.changed && (stringLength === undefined || stringLength === draft.shownString))
      return undefined;
    const allowance = FREE_COPYING + COPYING_PER_CHARACTER * (this.length - this.lengthAtSnapshot);
    if (draft.cost > allowance && this.length > SMALL_REPLY) return undefined;
    draft.changed = false;
    draft.shownString = stringLength;
    this.lengthAtSnapshot = this.length;
    const value = draft.copy();
    return value === WITHHELD ? undefined : { value };
  }

  takeItems(): Json[] {
    const draft = this.answer;
    // After prose, JSON may be an example or a first try. Only the whole reply can tell.
    if (!draft || this.followsProse) return [];
    return draft.items.splice(0);
  }
}
