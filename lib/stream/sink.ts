import type { ReadOptions, ResultCodec } from "../schema/codec/codec";

/** Follows the replies of one run as they arrive. */
export interface StreamSink {
  /** It has handed out something that cannot be taken back, so there can be no repair or fallback. */
  readonly committed: boolean;
  /** It must not see an answer that may yet be refused. */
  readonly holdsGuarded?: boolean;
  /** A reply begins, or begins again. */
  begin(result: ResultCodec, options: ReadOptions): void;
  text(text: string): void;
  /** The reply has ended in tool calls, so its text is complete and is not the answer. */
  beforeCalls?(): void;
  /** Settles when it has dealt with the text so far. */
  settled?(): Promise<void>;
}
