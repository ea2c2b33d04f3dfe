// The programs whose files are in v1/office. Their comments and types are read differently now.
import { llm, tool } from "llmethod";
import type { Refund } from "./generated";

/** @pattern ^[A-Z]{2}$ */
type Country = string;

interface Sales {
  /** Named as in {@link https://example.com/codes the list}. */
  totals: Record<Country, number>;
}

export class Office {
  readonly refunds: Refund[] = [];

  @tool({ confirm: true })
  refund(refund: Refund): void {
    this.refunds.push(refund);
  }

  /** Follow {@link https://example.com/style the style guide}. */
  @llm()
  async sales(text: string): Promise<Sales> {}
}

export const noted = "Tools: sys.exec\nnote: be brief\n\nRun it.";
