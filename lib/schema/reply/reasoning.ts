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

/** Control tokens that a server failed to remove. */
const CONTROL_TOKENS = [
  ...["<|begin_of_solution|>", "<|end_of_solution|>", "<|start_response|>", "<|end_response|>"],
  ...["<|start|>assistant", "<|return|>", "<|im_end|>", "<|eot_id|>", "<|endoftext|>", "<end_of_turn>"],
  ...["<|end|>", "<|end_of_text|>", "<eos>", "<｜end▁of▁sentence｜>"],
];

const CLOSING_OF = new Map([...TEMPLATE_TAGS, ...WORD_TAGS]);
const FROM_TEMPLATE = new Set(TEMPLATE_TAGS.flat());
const TAGS = [...CLOSING_OF].flat();
const MARKS = [...TAGS, ...CONTROL_TOKENS];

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
  private mentionsOpening = false;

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
    for (let at = 0; at < text.length;) {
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
      at = start + (mark?.length ?? 1);
      if (!mark || !this.obey(mark, text[at] ?? "\n")) this.emit(text.slice(start, at));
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
    if (end >= 0) [this.closing, this.afterReasoning] = [undefined, true];
    else this.held = text.slice(Math.max(at, text.length - closing.length));
    return end < 0 ? text.length : end;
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
    if (inFence || (BEFORE_MENTION.test(previous) && !/[\r\n]/.test(next))) return false;
    if (CONTROL_TOKENS.includes(mark)) return previous === "" || /[\r\n]/.test(next);
    if (!FROM_TEMPLATE.has(mark) || this.mentionsOpening) return false;
    this.restarts++;
    this.output = this.previous = "";
    this.afterReasoning = true;
    return true;
  }

  private emit(text: string): void {
    if (this.afterReasoning) [text, this.leadingSpace] = [text.trimStart(), ""];
    if (this.previous === "" && !/\S/.test(text)) this.leadingSpace += text;
    else if (text) {
      this.output += this.leadingSpace + text;
      [this.leadingSpace, this.previous, this.afterReasoning] = ["", text.at(-1)!, false];
      this.trackFences(text);
    }
  }

  private trackFences(text: string): void {
    for (const char of text.includes("`") ? text : " ") {
      this.backticks = char === "`" ? this.backticks + 1 : 0;
      if (this.backticks === 3) this.inFence = !this.inFence;
    }
  }
}
