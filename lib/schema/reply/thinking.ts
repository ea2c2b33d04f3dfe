/** Open models write their reasoning between these tags, in the text of the reply. */
export const THINKING_TAG = /<\/?think(?:ing)?>/i;

const OPENING_TAGS = ["<think>", "<thinking>"];

/** Removes a block of thinking from the start of a text that comes in pieces. */
export class ThinkingFilter {
  private state: "start" | "thinking" | "gap" | "text" = "start";
  private space = "";
  private held = "";
  private closing = "";

  /** The text that is now known to be the reply's own. */
  push(piece: string): string {
    if (this.state === "start") piece = this.start(piece);
    if (this.state === "thinking") {
      const text = this.held + piece;
      const end = text.search(new RegExp(this.closing, "i"));
      this.held = text.slice(-this.closing.length);
      if (end < 0) return "";
      this.state = "gap";
      piece = text.slice(end + this.closing.length);
    }
    if (this.state === "gap" && (piece = piece.trimStart())) this.state = "text";
    return piece;
  }

  /** What was held back in case it began a tag. Undefined if the thinking never ended. */
  end(): string | undefined {
    if (this.state === "thinking") return undefined;
    return this.state === "start" ? this.space + this.held : "";
  }

  private start(piece: string): string {
    const text = (this.held + piece).trimStart();
    if (!this.held) this.space += piece.slice(0, piece.length - text.length);
    const beginning = text.slice(0, 10).toLowerCase();
    const tag = OPENING_TAGS.find((opening) => beginning.startsWith(opening));
    this.held = "";
    if (tag) {
      this.state = "thinking";
      this.closing = `</${tag.slice(1)}`;
      return text;
    }
    if (OPENING_TAGS.some((opening) => opening.startsWith(beginning))) {
      this.held = text;
      return "";
    }
    this.state = "text";
    return this.space + text;
  }
}
