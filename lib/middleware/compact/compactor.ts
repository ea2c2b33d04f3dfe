// Compaction happens rarely and in bulk, because each one makes the provider write its cache again. It tries three
// things in turn: previews in place of old results, a summary in place of old rounds, and cutting the newest.
import type { LlmethodError } from "../../errors";
import { memo } from "../../models/memo";
import type { Reply } from "../../models/model";
import type { Request, RunContext } from "../../run/middleware";
import type { State } from "../../run/state";
import type { Tool } from "../../tool/tool";
import { freeName } from "../../tool/toolset";
import {
  BYTES_PER_TOKEN,
  charsOfMessage,
  isOverflow,
  knownWindow,
  sum,
  tokensOfMessage,
  tokensOfText,
  tokensOfTool,
} from "../size";
import { positionsOf, timelineOf } from "../timeline";
import { safeCut } from "./cut";
import { COMPACT_MEMORY, marksOf, type Marks } from "./marks";
import { DEFAULT_MAX_RESULT_CHARS, settingsOf, type CompactOptions } from "./options";
import { recallTool } from "./recall";
import { portionsOf, summaryRequest } from "./summary";
import { PREVIEW_CHARS, viewOf, WORTH_CUTTING_CHARS, type Entry } from "./view";

type Run = RunContext<CompactOptions>;
type Next = (request: Request) => Promise<Reply>;

/** The rest of the window is for the reply, and for the error of our estimate. */
const USABLE_SHARE = 0.8;
/** Each overflow about halves the next request. */
const MAX_OVERFLOWS = 8;
const DEFAULT_KEEP = 2;
const SUMMARY_TOKENS = { least: 64, most: 2_000 };
const PAGE_CHARS = { least: 1_000, most: 20_000 };
/** In a window this small, a summary that runs on would overflow. In a larger one, a limit would cut reasoning short. */
const SMALL_WINDOW = 32_000;

const clamp = (value: number, { least, most }: { least: number; most: number }): number =>
  Math.floor(Math.max(least, Math.min(most, value)));
const tokensOf = (entries: readonly Entry[]): number =>
  sum(entries, ({ message }) => tokensOfMessage(message));

/** What a run keeps between requests and need not save. */
const scratchOf = memo(
  (_state: State): { recall?: Tool; tools?: [Request["tools"], Request["tools"]] } => ({}),
);

/** The window of the run's model in the provider's tokens, from the table or from an overflow. */
function windowFor({ model, liveState }: Run): number {
  const learned = marksOf(liveState)?.window;
  return learned?.model === model.id ? learned.tokens : knownWindow(model);
}

export function recallToolOf(run: Run): Tool {
  const scratch = scratchOf(run.liveState);
  const name = marksOf(run.liveState)!.recall!;
  if (scratch.recall?.name === name) return scratch.recall;
  return (scratch.recall = recallTool(name, run, () => {
    const budget = Math.min(windowFor(run), settingsOf(run.options).atTokens ?? Infinity);
    const fits = (budget / 6 / (marksOf(run.liveState)!.scale ?? 1)) * BYTES_PER_TOKEN;
    return clamp(Math.min(fits, run.options.maxToolResultChars ?? Infinity), PAGE_CHARS);
  }));
}

/** Sends one step's request. `overflow` is the error with which the provider has refused it whole. */
export async function sendCompacted(
  request: Request,
  next: Next,
  run: Run,
  overflow?: LlmethodError,
): Promise<Reply> {
  const compactor = new Compactor(request, next, run);
  if (run.options.compact === false) {
    if (overflow) throw overflow;
    return next(compactor.compacted());
  }
  const { window, scale } = marksOf(run.liveState)!;
  for (let overflows = 0; overflows <= MAX_OVERFLOWS; overflows++) {
    if (overflow) compactor.learnFrom(overflow);
    try {
      if (!(await compactor.shrink()) && overflow) break;
      return await compactor.send(compactor.compacted());
    } catch (error) {
      if (!isOverflow(error, run)) throw error;
      overflow = error;
    }
  }
  // Shorter requests did not help, so the length of the conversation was not the cause.
  Object.assign(marksOf(run.liveState)!, { window, scale });
  throw overflow;
}

/** Sizes here are in estimated tokens. Only `window` and `atTokens` are in the provider's. */
class Compactor {
  readonly #marks: Marks;
  #entries: Entry[] = [];
  #changes = 0;
  /** The size of the newest request that was sent. */
  #sent: number;

  constructor(
    private readonly request: Request,
    private readonly next: Next,
    private readonly run: Run,
  ) {
    const { liveState: state, options } = run;
    this.#marks = marksOf(state) ?? (options.compact === false ? {} : (state.memory[COMPACT_MEMORY] = {}));
    this.#refresh();
    this.#sent = this.#sizeOf(this.compacted());
  }

  compacted(): Request {
    const { request, run } = this;
    const { cleared = -Infinity, recall } = this.#marks;
    const job = this.#jobPosition;
    // The next compaction leaves the previews of this one as they are.
    const stablePrefix = this.#entries.filter(({ position }) => position < Math.max(job, cleared)).length;
    const messages = this.#entries.map(({ message }) => message);
    // A repair that enforces the result's schema must have no tools.
    if (!recall || (run.liveState.enforce && request.tools.length === 0))
      return { ...request, messages, stablePrefix };
    const scratch = scratchOf(run.liveState);
    const { definition } = recallToolOf(run);
    if (scratch.tools?.[0] !== request.tools || scratch.tools[1].at(-1) !== definition)
      scratch.tools = [request.tools, [...request.tools, definition]];
    return { ...request, messages, stablePrefix, tools: scratch.tools[1] };
  }

  /** Sends a request, and learns from its usage how the provider counts. */
  async send(request: Request): Promise<Reply> {
    this.#sent = this.#sizeOf(request);
    const reply = await this.next(request);
    const scale = reply?.usage?.inputTokens / this.#sent;
    // A hosted search adds pages that we never saw, and a scripted model may report anything.
    const credible =
      scale >= 0.5 && scale <= 5 && !request.purpose && !request.tools.some(({ hosted }) => hosted);
    if (credible && Math.abs(scale / this.#scale - 1) > 0.02) this.#marks.scale = Number(scale.toFixed(2));
    return reply;
  }

  /** Whatever the provider has said, the request that it refused counts as a full window from now on. */
  learnFrom({ window }: LlmethodError): void {
    const refused = this.#sent * this.#scale;
    this.#marks.window = { model: this.run.model.id, tokens: window ?? Math.floor(refused) };
    if (window !== undefined && refused < window) this.#marks.scale = window / this.#sent;
  }

  /** Brings the request within its budget, if it is past that. False if nothing was changed. */
  async shrink(): Promise<boolean> {
    const [changes, summary] = [this.#changes, this.#marks.summary];
    const before = this.#sizeOf(this.compacted());
    const context = this.#entries.filter(({ pinned, position }) => pinned && position < 0);
    if (before > this.#budget && tokensOf(context) > this.#budget / 4)
      this.#change({ includesContext: true });
    const room = this.#room();
    if (room > 0 && tokensOf(this.#movable) > room) {
      const boundary = this.#boundary(room);
      this.#clear(boundary, room);
      const old = this.#movable.filter(({ position }) => position < boundary);
      if (tokensOf(old) > room / 3 && old.some(({ whole }) => whole)) await this.#summarise(boundary, room);
      if (tokensOf(this.#movable) > room) this.#cutToFit(room * USABLE_SHARE);
    }
    if (this.#changes === changes) return false;
    const after = this.#sizeOf(this.compacted());
    if (after === before) return false;
    await this.run.emit({
      type: "compact",
      tokensBefore: Math.round(before * this.#scale),
      tokensAfter: Math.round(after * this.#scale),
      text: this.#marks.summary === summary ? undefined : this.#marks.summary!.text,
    });
    return true;
  }

  get #scale(): number {
    return this.#marks.scale ?? 1;
  }

  get #window(): number {
    return windowFor(this.run) / this.#scale;
  }

  /** The size at which a request is compacted. */
  get #budget(): number {
    const window = windowFor(this.run);
    const besideReply = Math.max(window / 2, window - (this.request.maxTokens ?? 0));
    const { atTokens = Infinity } = settingsOf(this.run.options);
    return Math.min(window * USABLE_SHARE, besideReply, atTokens) / this.#scale;
  }

  get #movable(): Entry[] {
    return this.#entries.filter(({ pinned }) => !pinned);
  }

  get #jobPosition(): number {
    const { earlier, skipped } = timelineOf(this.run.liveState);
    return earlier + skipped;
  }

  #sizeOf({ system, messages, tools, result }: Request): number {
    const prose = tokensOfText(system) + (result ? tokensOfText(JSON.stringify(result)) : 0);
    return prose + sum(tools, tokensOfTool) + sum(messages, tokensOfMessage);
  }

  /** The room for the messages that can be compacted. It is not above 0 if the rest alone fills the window. */
  #room(): number {
    const fixed = this.#sizeOf(this.compacted()) - tokensOf(this.#movable);
    // Where the fixed part takes most of the budget, the budget gives way, or every step would compact.
    const least = Math.min(this.#budget / 4, (this.#window - fixed) * USABLE_SHARE);
    const room = Math.max(this.#budget - fixed, least);
    const { maxChars = Infinity } = timelineOf(this.run.liveState);
    const job = this.#jobPosition;
    const earlier = this.#movable.filter(({ position }) => position < job);
    const chars = sum(earlier, ({ message }) => charsOfMessage(message));
    return chars > maxChars ? Math.min(room, (tokensOf(earlier) * maxChars) / chars) : room;
  }

  /** The position from which rounds stay whole. A round is a reply, the user's messages before it, and its results. */
  #boundary(room: number): number {
    const { keep } = settingsOf(this.run.options);
    const movable = this.#movable.filter(({ whole }) => whole);
    let [rounds, tokens, boundary] = [0, 0, -Infinity];
    let hasReply = false;
    for (let index = movable.length - 1; index >= 0; index--) {
      const { message, position } = movable[index]!;
      tokens += tokensOfMessage(message);
      hasReply ||= message.role === "assistant";
      if (!hasReply || movable[index - 1]?.message.role === "user") continue;
      const wanted = rounds < (keep ?? DEFAULT_KEEP) || (keep === undefined && tokens <= room / 8);
      if (rounds > 0 && !(wanted && tokens <= room * (keep === undefined ? 0.5 : USABLE_SHARE))) break;
      [rounds, boundary, hasReply] = [rounds + 1, position, false];
    }
    return boundary;
  }

  /** Puts previews in the place of old results, and of any other old message that takes half of the room. */
  #clear(boundary: number, room: number): void {
    const old = this.#movable.filter(({ position, whole }) => whole && position < boundary);
    if (old.some(({ message }) => message.role === "tool" && charsOfMessage(message) > WORTH_CUTTING_CHARS))
      this.#change({ cleared: boundary });
    const huge = old.filter(({ message }) => message.role !== "tool" && tokensOfMessage(message) > room / 2);
    this.#shorten(huge, PREVIEW_CHARS);
  }

  async #summarise(boundary: number, room: number): Promise<void> {
    const { request, run } = this;
    const { summary } = this.#marks;
    const job = this.#jobPosition;
    const covered = this.#entries.filter(
      ({ position, pinned, whole }) =>
        whole &&
        (!pinned || position === job) &&
        position < boundary &&
        position >= (summary?.end ?? -Infinity),
    );
    if (covered.length === 0) return;
    const tokens = clamp(room / 8, SUMMARY_TOKENS);
    const portionTokens = Math.max(room, Math.min(this.#budget, this.#window / 2)) - tokens;
    const { portions, partial } = portionsOf(covered, boundary, portionTokens, run);
    for (const { transcript, end } of portions) {
      const earlier = this.#marks.summary?.text;
      const about = {
        earlier,
        transcript,
        words: Math.ceil(tokens / 2),
        withinJob: job < end,
      };
      const maxTokens = windowFor(run) < SMALL_WINDOW ? tokens : undefined;
      const { message, finish } = await this.send({ ...summaryRequest(request, run, about), maxTokens });
      const written = finish === "refusal" ? "" : message.content.trim();
      const text = written.slice(0, safeCut(written, 2 * tokens * BYTES_PER_TOKEN));
      const shortened = Object.entries(this.#marks.shortened ?? {}).filter(([at]) => Number(at) >= end);
      this.#change({
        summary: { text: text || (earlier ?? "(None was written.)"), end, ...(job < end && { job }) },
        shortened: Object.fromEntries(shortened),
      });
      // A conversation without tools gets none for a summary's sake, since its model may not support tools.
      const lacking = (partial && end === portions[0]!.end) || !text;
      if (lacking || request.tools.length > 0 || covered.some((entry) => entry.message.role === "tool"))
        this.#offerRecall();
      if (lacking) {
        const warning =
          "the summary lacks some earlier messages, which the model can now reach only with recall.";
        await run.emit({ type: "warning", message: warning });
      }
      await run.save();
    }
  }

  /** Cuts the longest messages to one length, the greatest at which all fit. */
  #cutToFit(room: number): void {
    const movable = this.#movable;
    const tokensAt = (chars: number): number =>
      sum(
        movable,
        ({ message }) => tokensOfMessage(message) * Math.min(1, chars / (charsOfMessage(message) || 1)),
      );
    let chars = movable.reduce((most, { message }) => Math.max(most, charsOfMessage(message)), 0);
    while (chars > PREVIEW_CHARS && tokensAt(chars) > room) chars = Math.floor(chars * 0.9);
    this.#shorten(
      movable.filter(({ whole }) => whole),
      Math.max(chars, PREVIEW_CHARS),
    );
  }

  #shorten(entries: readonly Entry[], chars: number): void {
    const longer = entries.filter(({ message }) => {
      // The arguments of a call must stay valid JSON, so they are never cut.
      const size = message.role === "assistant" ? message.content.length : charsOfMessage(message);
      return size > chars + WORTH_CUTTING_CHARS;
    });
    if (longer.length === 0) return;
    const added = Object.fromEntries(longer.map(({ position }) => [position, chars]));
    this.#change({ shortened: { ...this.#marks.shortened, ...added } });
  }

  #offerRecall(): void {
    const { recall } = this.#marks;
    const { conversation, liveState } = this.run;
    // `offered` also has the tools that the user's middleware added to the last request.
    const others = (liveState.offered ?? []).filter((name) => name !== recall);
    const name = freeName(recall ?? "recall", [...conversation.tools.names, ...others]);
    if (name !== recall) this.#change({ recall: name });
  }

  /** Any change comes before the thinking data of the messages so far, and so makes its signatures invalid. */
  #change(marks: Marks): void {
    const changed = positionsOf(this.run.liveState).at(-1)! + 0.25;
    Object.assign(this.#marks, marks, { changed });
    this.#changes++;
    this.#refresh();
  }

  #refresh(): void {
    const { request, run } = this;
    const { compact, maxToolResultChars: maxResultChars = DEFAULT_MAX_RESULT_CHARS } = run.options;
    this.#entries = viewOf(request.messages, run.liveState, this.#marks, {
      maxResultChars,
      secrets: request.secrets,
    });
    if (compact !== false && (this.#marks.recall || this.#entries.some(({ cut }) => cut)))
      this.#offerRecall();
  }
}
