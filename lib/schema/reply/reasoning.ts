/* Open models write their reasoning in the text of a reply, between tags. Every such tag is listed here. */

type TagPair = [opening: string, closing: string];

const xml = (name: string): TagPair => [`<${name}>`, `</${name}>`];

/** The tags of chat templates, in lower case. A server may put the opening one in the prompt. */
const TEMPLATE_TAGS: TagPair[] = [
  ...["think", "thinking", "seed:think", "mm:think", "longcat_think"].map(xml),
  ["[think]", "[/think]"],
  ["<|think|>", "<|/think|>"],
  ["◁think▷", "◁/think▷"],
  ["<|begin_of_thought|>", "<|end_of_thought|>"],
  ["<|start_thinking|>", "<|end_thinking|>"],
  ["<|inner_prefix|>", "<|inner_suffix|>"],
  ["<|channel>thought", "<channel|>"],
  ["<|channel|>analysis<|message|>", "<|channel|>final<|message|>"],
];

/** A document may have elements with these names, so in a text they mark reasoning only at its start. */
const WORD_TAGS = [
  ...["thought", "thoughts", "thought_process", "chain_of_thought", "reasoning", "reflection", "scratchpad"],
  ...["inner_monologue", "internal_monologue"],
].map(xml);

/** A server that misses one of these lets the model go on, and invent the next turns. */
const TURN_ENDS = [
  "<|im_end|>",
  "<|eot_id|>",
  "<|endoftext|>",
  "<end_of_turn>",
  "<|end_of_text|>",
  "<｜end▁of▁sentence｜>",
];
const TURN_STARTS = ["<|im_start|>", "<|start_header_id|>", "<start_of_turn>", "<｜user｜>"];

/** Control tokens that a server failed to remove. */
const CONTROL_TOKENS = [
  ...["<|begin_of_solution|>", "<|end_of_solution|>", "<|start_response|>", "<|end_response|>"],
  ...["<|start|>assistant", "<|return|>", "<|end|>", "<eos>", ...TURN_ENDS],
];

/** What the templates of GLM, Hunyuan and Granite put round an answer. */
const WRAPPERS = new Map<string, string>([
  ["<|begin_of_box|>", "<|end_of_box|>"],
  xml("answer"),
  xml("response"),
]);

/** A prompt may ask for such a block, so it is reasoning only if an answer in tags follows. */
const [ANALYSIS, ANALYSIS_END] = xml("analysis");
const ANSWER = "<answer>";
/** A stream waits no longer than this to learn what follows the block. */
const LONGEST_ANALYSIS = 20_000;

const CLOSING_OF = new Map([...TEMPLATE_TAGS, ...WORD_TAGS]);
const FROM_TEMPLATE = new Set(TEMPLATE_TAGS.flat());
const TAGS = [...CLOSING_OF].flat();
const MARKS = [...TAGS, ...CONTROL_TOKENS, ...TURN_STARTS, ...[...WRAPPERS].flat(), ANALYSIS];

/** What stands before a tag in a sentence about it. */
const BEFORE_MENTION = /[ `'"(]/;

const escaped = (tag: string): string => tag.replace(/[[\]|]/g, "\\$&");

/** The source of a pattern for any opening or closing tag. Use it with the `i` flag. */
export const REASONING_TAG = TAGS.map(escaped).join("|");

/** Undefined unless `tag` opens reasoning. */
export function closingTagOf(tag: string): string | undefined {
  return CLOSING_OF.get(tag.toLowerCase());
}

/** The index just after the first `tag` at or after `from`, or -1. */
export function endOfTag(text: string, tag: string, from: number): number {
  const pattern = new RegExp(escaped(tag), "gi");
  pattern.lastIndex = from;
  return pattern.test(text) ? pattern.lastIndex : -1;
}

/** The length of the block of reasoning that a text starts with, or 0. An unclosed block runs to the end. */
export function leadingReasoningLength(text: string): number {
  const opening = new RegExp(`^\\s*(${REASONING_TAG})`, "i").exec(text);
  const closing = opening && closingTagOf(opening[1]!);
  if (!closing) return 0;
  const end = endOfTag(text, closing, opening[0].length);
  return end < 0 ? text.length : end;
}

/** A plain text reply without its reasoning. Undefined if the reasoning never ends. */
export function withoutReasoning(reply: string): string | undefined {
  return /[<[◁]|^analysis/.test(reply) ? new ReasoningFilter().end(reply) : reply;
}

/** The length of the text's `<analysis>` block if an answer in tags follows it, or else 0. Undefined if it is too early to tell. */
function analysisLength(text: string): number | undefined {
  const end = text.slice(0, LONGEST_ANALYSIS).indexOf(ANALYSIS_END);
  if (end < 0) return text.length < LONGEST_ANALYSIS ? undefined : 0;
  const rest = text.slice(end + ANALYSIS_END.length).trimStart();
  if (rest.startsWith(ANSWER)) return text.length - rest.length;
  return ANSWER.startsWith(rest) ? undefined : 0;
}

/** Removes the reasoning from plain text that comes in pieces. A tag that the text only mentions stays. */
export class ReasoningFilter {
  /** How often a closing tag with no opening one has shown that all the text before it was reasoning. */
  restarts = 0;
  /** An opening tag has come. */
  hasOpened = false;
  private output = "";
  /** The end of the input, which may be the start of a tag. */
  private held = "";
  /** Inside reasoning, the tag that will end it. */
  private closing: string | undefined;
  private afterReasoning = false;
  private leadingSpace = "";
  /** The last character of the answer so far. */
  private previous = "";
  private backticks = 0;
  private inFence = false;
  private inCode = false;
  private mentionsOpening = false;
  /** The tag that ended the last reasoning. */
  private lastClosing = "";
  /** Inside an answer's wrapper, the tag that will end it. */
  private wrapperEnd: string | undefined;
  /** `ending`: an end token has come. `over`: the rest is invented. `shown`: the text spells out a template. */
  private turn: "open" | "ending" | "over" | "shown" = "open";

  /** Returns the text that is now known to be part of the answer. */
  push(piece: string): string {
    return this.read(piece, false);
  }

  /** Takes the last piece, and returns the rest of the answer. Undefined if the reasoning never ended. */
  end(piece: string): string | undefined {
    const rest = this.read(piece, true);
    return this.closing ? undefined : rest;
  }

  private read(piece: string, isLast: boolean): string {
    // This is what remains of gpt-oss's tags when a server drops their special tokens.
    if (this.previous === "") piece = piece.replace(/^analysis[^]*?assistantfinal/, "");
    const text = this.held + piece;
    const starts = /[<[◁]/g;
    this.held = this.output = "";
    for (let at = 0; at < text.length && this.turn !== "over";) {
      if (this.closing) {
        at = this.skipReasoning(text, at, this.closing);
        continue;
      }
      starts.lastIndex = at;
      const start = starts.exec(text)?.index ?? text.length;
      this.emit(text.slice(at, start));
      const ahead = text.slice(start, start + 40).toLowerCase();
      if (!ahead || (!isLast && this.mustWait(ahead))) {
        this.held = text.slice(start);
        break;
      }
      const mark = MARKS.find((each) => ahead.startsWith(each));
      const skipped = mark === ANALYSIS && this.previous === "" ? analysisLength(text.slice(start)) : 0;
      if (skipped === undefined && !isLast) {
        this.held = text.slice(start);
        break;
      }
      at = start + (skipped || (mark?.length ?? 1));
      if (skipped) this.endReasoning(ANALYSIS_END);
      else if (!mark || !this.obey(mark, text[at] ?? "\n")) this.emit(text.slice(start, at));
    }
    return this.output;
  }

  /** Whether the text may become a tag, or is one that the next character may show to be only mentioned. */
  private mustWait(ahead: string): boolean {
    if (TAGS.includes(ahead) && !BEFORE_MENTION.test(this.previous)) return false;
    return MARKS.some((mark) => mark.startsWith(ahead));
  }

  private skipReasoning(text: string, at: number, closing: string): number {
    const end = endOfTag(text, closing, at);
    if (end >= 0) this.endReasoning(closing);
    else this.held = text.slice(Math.max(at, text.length - closing.length));
    return end < 0 ? text.length : end;
  }

  private endReasoning(closing: string): void {
    [this.closing, this.lastClosing, this.afterReasoning] = [undefined, closing, true];
  }

  /** Acts on a tag or control token. False if the text only mentions it, as in "a `</think>` tag". */
  private obey(mark: string, next: string): boolean {
    const { previous, inFence } = this;
    if (CLOSING_OF.has(mark)) {
      const opens = previous === "" || (previous === "\n" && !inFence && FROM_TEMPLATE.has(mark));
      if (opens) this.closing = CLOSING_OF.get(mark);
      else this.mentionsOpening = true;
      this.hasOpened ||= opens;
      return opens;
    }
    if (inFence) return false;
    if (mark === this.wrapperEnd || WRAPPERS.has(mark)) return this.obeyWrapper(mark, next);
    if (TURN_STARTS.includes(mark) || CONTROL_TOKENS.includes(mark)) return this.obeyToken(mark, next);
    if (BEFORE_MENTION.test(previous) && !/[\r\n]/.test(next)) return false;
    if (!FROM_TEMPLATE.has(mark) || this.mentionsOpening) return false;
    this.restarts++;
    this.output = this.previous = "";
    this.turn = "open";
    this.endReasoning(mark);
    return true;
  }

  private obeyWrapper(mark: string, next: string): boolean {
    if (this.inCode) return false;
    const isFirst = this.previous === "";
    if (mark === this.wrapperEnd) {
      this.wrapperEnd = undefined;
      if (!mark.startsWith("<|")) this.leadingSpace = "";
      return true;
    }
    // A prompt may ask for <answer> after <thinking>, and <response> may be the root of a document.
    const followsReasoning = isFirst && ["</think>", ANALYSIS_END].includes(this.lastClosing);
    const opens = mark.startsWith("<|")
      ? isFirst || !/[\s,.'"]/.test(next)
      : followsReasoning && (mark === ANSWER || !/[\s<]/.test(next));
    if (opens) this.wrapperEnd = WRAPPERS.get(mark);
    return opens;
  }

  private obeyToken(mark: string, next: string): boolean {
    const { previous, turn } = this;
    if (TURN_STARTS.includes(mark)) {
      // A reply that opens with the assistant's turn only repeats the end of its prompt.
      if (previous !== "" || next !== "a") this.turn = turn === "ending" ? "over" : "shown";
      return this.turn === "over";
    }
    if (previous === "") return true;
    const endsTurn = TURN_ENDS.includes(mark);
    if (this.inCode || (endsTurn && turn === "shown")) return false;
    if (!/[\r\n]/.test(next) && !(endsTurn && next === "<" && !BEFORE_MENTION.test(previous))) return false;
    // After a space or on a line of its own, it may be one of a list of tokens.
    if (endsTurn) this.turn = /\s/.test(previous) ? "ending" : "over";
    return true;
  }

  private emit(text: string): void {
    if (this.afterReasoning) [text, this.leadingSpace] = [text.trimStart(), ""];
    if (this.previous === "" && !/\S/.test(text)) this.leadingSpace += text;
    else if (text) {
      // White space before a wrapper's closing tag is no part of the answer.
      const sure = this.wrapperEnd ? text.trimEnd() : text;
      if (sure) [this.output, this.leadingSpace] = [this.output + this.leadingSpace + sure, ""];
      this.leadingSpace += text.slice(sure.length);
      [this.previous, this.afterReasoning] = [text.at(-1)!, false];
      if (this.turn === "ending" && /\S/.test(text)) this.turn = "open";
      this.trackCode(text);
    }
  }

  private trackCode(text: string): void {
    for (const char of text.includes("`") || this.inCode ? text : " ") {
      this.inCode = char === "`" ? !this.inCode : this.inCode && char !== "\n";
      this.backticks = char === "`" ? this.backticks + 1 : 0;
      if (this.backticks === 3) [this.inFence, this.inCode] = [!this.inFence, false];
    }
  }
}
