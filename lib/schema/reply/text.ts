/* Results that are plain text. */

import type { PartialReader } from "../codec/codec";
import { canonical } from "../json";
import { introducesExample } from "./doubts";
import { CallGuard, hasCallSyntax, isCallJson, LEAKED_CALL, namesTool, startsCallJson } from "./leaked-call";
import { ReasoningFilter } from "./reasoning";
import { scanReply } from "./scan";

export const EMPTY = "the reply is empty; give the answer";

/** An empty code fence, or an end token that is also an HTML tag, and so is not removed from a longer text. */
const ONLY_MARKUP = /^\s*(?:```\w*\s*```|<\/s>)\s*$/;

/** Whether a plain text reply, without its reasoning, is a tool call. */
function isCall(text: string, tools: readonly string[]): boolean {
  if (hasCallSyntax(text, tools) || startsCallJson(text, tools)) return true;
  if (tools.length === 0 || !text.includes("{")) return false;
  const clues = { tools, isDeclared: () => false, isOpen: true };
  const hasWords = (prose: string): boolean => /\p{L}/u.test(prose.replace(/```\w*|<[^>]*>/g, ""));
  return scanReply(text, { listExpected: false }).candidates.some(({ json, inline, before, after }) => {
    if (!isCallJson(json, clues)) return false;
    if (!hasWords(before) || !hasWords(after)) return true;
    // JSON in the middle of a text may illustrate it, so it must stand apart and name a real tool.
    return !inline && !introducesExample(before) && namesTool(canonical(json), tools);
  });
}

/** Some servers send a reply twice over. A text that repeats more often than that is meant to. */
function isDoubled(reply: string): boolean {
  const text = reply.trim();
  const half = text.slice(0, text.length >> 1).trimEnd();
  if (!text.endsWith(half) || text.slice(half.length, -half.length).trim() !== "") return false;
  const isJoined = text.length === 2 * half.length && /\p{L}[.!?]$/u.test(half);
  return (isJoined || half.length >= 40) && text.indexOf(half.slice(0, 40), 1) === text.length - half.length;
}

/** Why a plain text reply, without its reasoning, is not an answer. A `void` method takes any text but a call. */
export function textProblem(text: string, tools: readonly string[], isVoid: boolean): string | undefined {
  if (isCall(text, tools)) return LEAKED_CALL;
  if (isVoid) return undefined;
  if (!/[^\s\u200b]/.test(text) || ONLY_MARKUP.test(text)) return EMPTY;
  return isDoubled(text) ? "the reply holds the same text twice; give it once" : undefined;
}

/** Follows a plain text reply as it arrives. */
export class TextReader implements PartialReader {
  private readonly filter = new ReasoningFilter();
  private guard: CallGuard;
  private text = "";
  /** The first half of a surrogate pair, kept until the second comes. */
  private half = "";
  private changed = false;

  constructor(
    private readonly tools: readonly string[],
    private readonly isVoid: boolean,
  ) {
    this.guard = new CallGuard(tools);
  }

  push(piece: string): string {
    const { restarts } = this.filter;
    const answer = this.filter.push(piece);
    if (this.filter.restarts > restarts) {
      this.changed ||= this.text !== "";
      [this.text, this.half, this.guard] = ["", "", new CallGuard(this.tools)];
    }
    const fresh = this.half + this.guard.push(answer);
    this.half = /[\ud800-\udbff]/.test(fresh.slice(-1)) ? fresh.slice(-1) : "";
    const whole = this.half ? fresh.slice(0, -1) : fresh;
    this.text += whole;
    this.changed ||= whole !== "";
    return whole;
  }

  end(): string {
    const held = this.guard.end();
    return isCall(held, this.tools) ? "" : this.half + held;
  }

  snapshot(): { value: unknown } | undefined {
    if (!this.changed || this.isVoid) return undefined;
    this.changed = false;
    return { value: this.text };
  }

  takeItems(): never[] {
    return [];
  }
}
