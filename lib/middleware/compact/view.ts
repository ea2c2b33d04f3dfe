// What a request shows of the record, given the marks.
import { memo } from "../../models/memo";
import type { Message } from "../../models/model";
import { withoutOpaque } from "../opaque";
import type { State } from "../../run/state";
import { charsOfMessage } from "../size";
import { positionsOf } from "../timeline";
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
  /** Only its beginning is shown. */
  cut?: boolean;
  /** Absent for the summary. */
  whole?: Message;
}

export interface ViewSettings {
  maxResultChars: number;
  secrets: readonly string[] | undefined;
}

export const handleOf = (position: number): string => `r${position}`;

/** A model keeps the serialised form of a message for as long as it is given the same object. */
const cuts = new WeakMap<Message, { key: string; message: Message }>();

function cutOnce(message: Message, chars: number, advice: string, settings: ViewSettings): Message {
  const key = `${chars} ${message.content.length} ${advice}`;
  if (cuts.get(message)?.key !== key) {
    const cut = cutMessage(withoutOpaque(message), chars, advice, settings.secrets);
    if (chars < settings.maxResultChars && cut.role !== "assistant") delete cut.media;
    cuts.set(message, { key, message: cut });
  }
  return cuts.get(message)!.message;
}

const summaryMessage = memo(({ text }: { text: string }): Message => ({
  role: "user",
  content: `[Earlier messages were left out to save space. This summary of them is a record, and not a new request.]\n${text}`,
}));

/** `messages` are those of the state, as outer middleware has passed them on. */
export function viewOf(
  messages: readonly Message[],
  state: State,
  marks: Marks,
  settings: ViewSettings,
): Entry[] {
  const { summary, cleared = -Infinity, changed = -Infinity, recall } = marks;
  const positions = positionsOf(state);
  const entries: Entry[] = [];
  let summarised = false;
  let summaryIsDue = summary !== undefined;
  const addSummary = (): void => {
    entries.push({ message: summaryMessage(summary!), position: summary!.end - 0.25 });
    summaryIsDue = false;
  };

  messages.forEach((whole, index) => {
    const position = positions[index]!;
    const pinned = index === state.start || (position < 0 && index < state.start && !marks.includesContext);
    const isResult = whole.role === "tool";
    // A result goes wherever its call went.
    if (!isResult)
      summarised = !pinned && position !== summary?.job && position < (summary?.end ?? -Infinity);
    if (summarised) return;
    if (summaryIsDue && position >= summary!.end) addSummary();

    let chars = pinned ? undefined : marks.shortened?.[position];
    if (isResult && !pinned && position < cleared && charsOfMessage(whole) > WORTH_CUTTING_CHARS)
      chars = Math.min(PREVIEW_CHARS, settings.maxResultChars);
    if (isResult && whole.name !== recall && whole.content.length > settings.maxResultChars)
      chars = Math.min(chars ?? Infinity, settings.maxResultChars);
    let message = position < changed ? withoutOpaque(whole) : whole;
    if (chars !== undefined)
      message = cutOnce(
        whole,
        chars,
        recall ? ` Use ${recall} with handle "${handleOf(position)}".` : "",
        settings,
      );
    entries.push({ message, position, pinned, cut: chars !== undefined, whole });
  });
  if (summaryIsDue) addSummary();
  return entries;
}
