import { llm, LlmethodError, tool, ToolError, type Quote, type ToolContext } from "llmethod";
import { nearestArticle, type Article } from "./help";
import type { Customer, Order } from "./shop";

/** The customer comes from the session, so the model cannot ask for another's orders. */
type Context = ToolContext<{ customer: Customer }>;

export interface Citation extends Article {
  /** The passage of `body` that answers the question. */
  quote?: Quote;
}

/** You work in customer support for Trailhead, an outdoor shop. */
export class Support {
  /** Answer the customer in one or two friendly sentences of plain text. Take every fact from a tool. */
  @llm()
  async reply(message: string): Promise<string> {}

  /** Search the help centre, for a question on returns, refunds, delivery, repairs or sizes. */
  @tool({ readOnly: true, visible: true })
  async searchHelp(question: string, { progress }: Context): Promise<Citation> {
    const article = await nearestArticle(question);
    progress(`Reading “${article.title}”`);
    try {
      return { ...article, quote: await this.cite(question, article.body) };
    } catch (error) {
      // A model that cannot copy a sentence gets no citation, and never a made-up one.
      if (error instanceof LlmethodError && error.code === "invalid_output") return article;
      throw error;
    }
  }

  /** Copy the one sentence of the article that best answers the question. */
  @llm({ tools: [] })
  async cite(question: string, article: string): Promise<Quote> {}

  /** List the customer's orders. */
  @tool({ readOnly: true })
  listOrders({ inject }: Context): Order[] {
    return inject.customer.orders;
  }

  /** Refund one of the customer's orders. */
  @tool({ confirm: true, visible: true })
  refund(orderId: number, { inject }: Context): Order {
    const order = inject.customer.orders.find(({ id }) => id === orderId);
    if (!order) throw new ToolError(`There is no order ${orderId} on this account.`);
    if (order.status === "refunded") throw new ToolError(`Order ${orderId} has been refunded already.`);
    order.status = "refunded";
    return order;
  }
}
