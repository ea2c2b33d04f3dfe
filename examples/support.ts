// A model writes one method, and calls another as a tool. Run: npm start
import { llm, tool, withOptions } from "llmethod";
import "./model";

/** You work for an online shop. */
class Support {
  /** Look up an order by its number. */
  @tool()
  findOrder(orderNumber: string): string {
    return orderNumber === "A-1042" ? "Shipped with DHL, due on Thursday." : "No such order.";
  }

  /** Find out who delivers the customer's order, and when. */
  @llm()
  async track(message: string): Promise<{ carrier: "DHL" | "FedEx" | "UPS"; day: string }> {}
}

void withOptions(new Support(), { debug: true }).track("Where is my order A-1042?").then(console.log);
