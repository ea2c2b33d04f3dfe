// What a request shows of the record, given the marks.
import { memo } from "../../memo";
import type { Message } from "../../models/model";
import type { Request } from "../../run/middleware";
import type { State } from "../../run/state";
import { withoutOpaque } from "../opaque";
import { charsOfMessage, tokensOfMessage } from "../size";
import { positionsOf, timelineOf } from "../timeline";
import { cutMessage } from "./cut";
import type { Marks } from "./marks";

export const PREVIEW_CHARS = 120;
/** A preview and its note would save little of a shorter message. */
export const WORTH_CUTTING_CHARS = 400;

/** One message of a request. */
export interface Entry {
  message: Message;
  position: number;
  /** Examples and the job's own message, which are always sent whole. */
  pinned?: boolean;
  /** The message as it is in the record, and its index there. The summary has neither. */
  whole?: Message;
  index?: number;
}

export const handleOf = (position: number): string => `r${position}`;

export const isWorthClearing = (message: Message): boolean =>
  message.role === "tool" && charsOfMessage(message) > WORTH_CUTTING_CHARS;

/** A model keeps the serialised form of a message for as long as it is given the same object. */
const cuts = new WeakMap<Message, { key: string; message: Message }>();

const summaryMessage = memo(({ text }: { text: string }): Message => ({
  role: "user",
  content: `[Earlier messages were left out to save space. This summary of them is a record, and not a new request.]\n${text}`,
}));

/** It holds for as long as the marks stay as they are, and each step adds only its own messages to it. */
export class View {
  readonly entries: Entry[] = [];
  readonly messages: Message[] = [];
  /**
   * The tokens of all the entries, of the pinned `context`, and of those that are not pinned. Among the last,
   * `earlier` are of earlier turns, and `results` are worth clearing.
   */
  readonly tokens = { all: 0, context: 0, movable: 0, earlier: 0, results: 0 };
  earlierChars = 0;
  /** How many of the first entries the next compaction will leave as they are. */
  stablePrefix = 0;
  hasCut = false;
  /** The model has called the recall tool. */
  hasRecalled = false;
  readonly jobPosition: number;
  readonly #positions: number[];
  readonly #rejected: number | undefined;
  /** How many messages of the record it has taken in. */
  #count = 0;
  #inSummary = false;
  #summaryIsDue: boolean;

  constructor(
    private readonly state: State,
    private readonly marks: Marks,
    private readonly maxResultChars: number,
  ) {
    const { earlier, skipped } = timelineOf(state);
    this.jobPosition = earlier + skipped;
    this.#positions = positionsOf(state);
    this.#rejected = state.rejected?.length;
    this.#summaryIsDue = marks.summary !== undefined;
  }

  get lastPosition(): number {
    return this.#positions.at(-1)!;
  }

  /** False once a refused answer has moved the positions, or outer middleware has replaced a message that is shown. */
  isPrefixOf(messages: readonly Message[]): boolean {
    if (this.state.rejected?.length !== this.#rejected) return false;
    return this.entries.every(({ whole, index }) => !whole || messages[index!] === whole);
  }

  /** Takes in the request's new messages. They are those of the state, as outer middleware has passed them on. */
  extend({ messages, secrets }: Request): void {
    const { summary, includesContext } = this.marks;
    const { start } = this.state;
    while (this.#count < messages.length) {
      const index = this.#count++;
      const whole = messages[index]!;
      const position = (this.#positions[index] ??= Math.floor(this.lastPosition) + 1);
      const pinned = index === start || (position < 0 && index < start && !includesContext);
      // A result goes wherever its call went.
      if (whole.role !== "tool")
        this.#inSummary = !pinned && position !== summary?.job && position < (summary?.end ?? -Infinity);
      else if (whole.name === this.marks.recall) this.hasRecalled = true;
      if (this.#inSummary) continue;
      if (this.#summaryIsDue && position >= summary!.end) this.#addSummary();
      this.#add({ message: this.#shown(whole, position, pinned, secrets), position, pinned, whole, index });
    }
    if (this.#summaryIsDue) this.#addSummary();
  }

  #addSummary(): void {
    const { summary } = this.marks;
    // Positions are whole or half numbers, so this is just before the first message that the summary does not cover.
    this.#add({ message: summaryMessage(summary!), position: summary!.end - 0.25 });
    this.#summaryIsDue = false;
  }

  #add(entry: Entry): void {
    const { message, position, pinned } = entry;
    const tokens = tokensOfMessage(message);
    this.entries.push(entry);
    this.messages.push(message);
    this.tokens.all += tokens;
    if (position < Math.max(this.jobPosition, this.marks.cleared ?? -Infinity)) this.stablePrefix++;
    if (pinned && position < 0) this.tokens.context += tokens;
    if (pinned) return;
    this.tokens.movable += tokens;
    if (isWorthClearing(message)) this.tokens.results += tokens;
    if (position >= this.jobPosition) return;
    this.tokens.earlier += tokens;
    this.earlierChars += charsOfMessage(message);
  }

  #shown(whole: Message, position: number, pinned: boolean, secrets: Request["secrets"]): Message {
    const {
      shortened,
      cleared = -Infinity,
      handlesOnly = -Infinity,
      changed = -Infinity,
      recall,
    } = this.marks;
    const { maxResultChars } = this;
    let chars = pinned ? undefined : shortened?.[position];
    if (!pinned && position < cleared && isWorthClearing(whole))
      chars = position < handlesOnly ? 0 : Math.min(PREVIEW_CHARS, maxResultChars);
    if (whole.role === "tool" && whole.name !== recall && whole.content.length > maxResultChars)
      chars = Math.min(chars ?? Infinity, maxResultChars);
    if (chars === undefined) return position < changed ? withoutOpaque(whole) : whole;

    this.hasCut = true;
    const advice = recall ? ` Use ${recall} with handle "${handleOf(position)}".` : "";
    const key = `${chars} ${whole.content.length} ${advice}`;
    if (cuts.get(whole)?.key !== key) {
      const message = cutMessage(withoutOpaque(whole), chars, advice, secrets);
      if (chars === 0) message.content = `[Cut off: ${handleOf(position)}]`;
      if (chars < maxResultChars && message.role !== "assistant") delete message.media;
      cuts.set(whole, { key, message });
    }
    return cuts.get(whole)!.message;
  }
}
