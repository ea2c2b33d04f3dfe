import { randomInt } from "node:crypto";
import type { LlamaGrammarEvaluationState, Token } from "node-llama-cpp" with { "resolution-mode": "import" };
import { LlmethodError } from "../../errors";
import { Position, type Rule } from "./grammar";
import type { Engine } from "./load";
import { SHORT_CONTEXT, type Slot } from "./slots";
import { textOf } from "./text";

/** Without `maxTokens`, a reply ends here, or sooner if its last `LOOP_TOKENS` tokens go round in a circle. */
const DEFAULT_MAX_TOKENS = 2048;
const LOOP_TOKENS = 256;
/** A long prompt is evaluated in parts, so that an abort need not wait for all of it. */
const PART_TOKENS = 256;

interface GenerationOptions {
  prompt: Token[];
  grammar: Rule | undefined;
  contextSize: number;
  maxTokens?: number;
  temperature?: number;
  seed?: number;
  signal?: AbortSignal;
  /** Gets the whole text so far. */
  onText?: (text: string) => void;
}

/** One reply being written. */
export class Generation {
  text = "";
  cachedTokens = 0;
  /** The prompt and then the reply. */
  readonly tokens: Token[];
  /** How many of `tokens` the text accounts for. A token may end in the middle of a character. */
  private decoded: number;
  private position: Position | undefined;
  /** llama.cpp's copy of `position`. It follows sampled tokens, and is made again after fixed ones. */
  private constraint: LlamaGrammarEvaluationState | undefined;
  private slot: Slot | undefined;

  constructor(
    private readonly engine: Engine,
    private readonly options: GenerationOptions,
  ) {
    this.tokens = [...options.prompt];
    this.decoded = this.tokens.length;
    this.position = options.grammar && Position.start(options.grammar);
  }

  get outputTokens(): number {
    return this.tokens.length - this.options.prompt.length;
  }

  run(): Promise<"stop" | "length"> {
    return this.engine.slots.inTurn(() => this.write(), this.options.signal);
  }

  private async write(): Promise<"stop" | "length"> {
    const { maxTokens, onText } = this.options;
    const limit = maxTokens ?? DEFAULT_MAX_TOKENS;
    for (;;) {
      this.writeFixed(limit - this.outputTokens);
      // Even a reply that the grammar fixes whole is shown.
      onText?.(this.text);
      if (this.position?.ended) return "stop";
      if (this.outputTokens >= limit || (maxTokens === undefined && this.looping())) return "length";
      const token = await this.sample();
      if (token !== undefined) this.tokens.push(token);
      const piece = this.pieceOf(this.tokens.slice(this.decoded));
      if (token === undefined || !piece.endsWith("\ufffd")) this.append(piece);
      if (token === undefined) return "stop";
    }
  }

  private pieceOf(tokens: Token[]): string {
    return textOf(this.engine.model, tokens, this.tokens.slice(Math.max(0, this.decoded - 3), this.decoded));
  }

  private append(piece: string): void {
    this.text += piece;
    this.decoded = this.tokens.length;
    this.position = this.position?.after(piece);
  }

  /** Adds the text that the grammar leaves no choice about. It is evaluated in one pass, or never if it ends the reply. */
  private writeFixed(room: number): void {
    const fixed = this.decoded === this.tokens.length && this.position?.fixed();
    if (!fixed) return;
    const tokenize = (text: string): Token[] => this.engine.model.tokenize(text, false, "trimLeadingSpace");
    const tokens = tokenize(fixed).slice(0, room);
    const next = this.position!.after(fixed);
    // A last token that would merge with what may follow is left to the model, which has never seen them apart.
    for (const opening of next.openings()) {
      const whole = tokenize(fixed + opening);
      while (tokens.some((token, index) => token !== whole[index])) tokens.pop();
    }
    const piece = this.pieceOf(tokens);
    if (!piece || !fixed.startsWith(piece)) return;
    this.tokens.push(...tokens);
    this.append(piece);
    this.constraint = undefined;
  }

  /** Undefined when the model ends its turn. */
  private async sample(): Promise<Token | undefined> {
    const { library, model, threads } = this.engine;
    const { signal, temperature, seed } = this.options;
    const sequence = await this.room();
    if (this.position && !this.constraint) {
      const grammar = await model.llama.createGrammar({ grammar: this.position.toGbnf() });
      this.constraint = new library.LlamaGrammarEvaluationState({ model, grammar });
    }
    for (;;) {
      signal?.throwIfAborted();
      threads.adjust();
      const unread = this.tokens.slice(sequence.nextTokenIndex);
      if (unread.length > PART_TOKENS) {
        await sequence.evaluateWithoutGeneratingNewTokens(unread.slice(0, PART_TOKENS));
        continue;
      }
      const samples = sequence.evaluate(unread, {
        temperature,
        seed: seed === undefined ? randomInt(2 ** 31) : (seed * 65_537 + this.outputTokens) >>> 1,
        grammarEvaluationState: this.constraint,
      });
      const { value } = await samples.next();
      await samples.return();
      return value ?? undefined;
    }
  }

  /** A slot with room for the tokens so far. node-llama-cpp would erase the oldest once the last cell is reached. */
  private async room(): Promise<Slot> {
    const { contextSize, prompt } = this.options;
    const needed = this.tokens.length + 1;
    if (needed > contextSize) {
      const most = this.engine.model.trainContextSize;
      throw new LlmethodError(
        "context",
        `The embedded model's context of ${contextSize} tokens is full: the request takes ${prompt.length}` +
          `${this.slot ? ` and the reply so far ${this.outputTokens}` : ""}. Send less` +
          `${contextSize < most ? `, or raise contextSize in local(source, { contextSize }), up to ${most}` : ""}.`,
        { window: contextSize },
      );
    }
    if (this.slot && needed <= this.slot.contextSize) return this.slot;
    const moving = this.slot !== undefined;
    const short = Math.min(SHORT_CONTEXT, contextSize);
    // A prompt that nearly fills a short slot would soon have to move, and be evaluated again.
    const size = needed + LOOP_TOKENS <= short ? short : contextSize;
    this.slot = await this.engine.slots.take(size, this.tokens);
    if (!moving) this.cachedTokens = Math.min(this.slot.nextTokenIndex, prompt.length);
    return this.slot;
  }

  private looping(): boolean {
    if (this.outputTokens < LOOP_TOKENS) return false;
    const tail = this.tokens.slice(-LOOP_TOKENS);
    for (let period = 1; period <= LOOP_TOKENS / 4; period++) {
      if (tail.every((token, index) => index < period || token === tail[index - period])) return true;
    }
    return false;
  }
}
