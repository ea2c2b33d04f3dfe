// Teaches by example, tool calls included.
import { FewShot, llm, tool, withOptions } from "llmethod";
import "./model";

type Product = "lamp" | "desk" | "chair";

interface Availability {
  units: number;
  days: number;
}

/** You answer customers' questions for a furniture shop. */
class Shop {
  /** How many are in the warehouse. */
  @tool()
  stock(product: Product): number {
    return { lamp: 40, desk: 6, chair: 17 }[product];
  }

  /** How many days a delivery takes. */
  @tool()
  deliveryDays(city: string): number {
    return city === "Lisbon" ? 1 : 3;
  }

  /** Look up how many we have, and how soon they can arrive. */
  @llm()
  async availability(question: string): Promise<Availability> {}
}

async function main(): Promise<void> {
  const shop = new Shop();
  const shots = new FewShot(shop);

  // toolCall really runs the tool. The calls of one group are made together.
  shots.llmCall("availability", "Can I get a lamp in Lisbon?");
  shots.beginToolCalls();
  await shots.toolCall("stock", "lamp");
  await shots.toolCall("deliveryDays", "Lisbon");
  shots.endToolCalls();
  shots.llmReturn("availability", { units: 40, days: 1 });

  // toolResult runs nothing: it suits a tool that is slow or has side effects.
  shots.llmCall("availability", "Do you ship desks to Oslo?");
  shots.beginToolCalls();
  shots.toolResult("stock", ["desk"], 2);
  shots.toolResult("deliveryDays", ["Oslo"], 5);
  shots.endToolCalls();
  shots.llmReturn("availability", { units: 2, days: 5 });

  const taught = withOptions(shop, { context: shots.messages, debug: true });
  console.log(await taught.availability("I need chairs for our office in Madrid."));
}

void main();
