// Chooses one of your own objects, and quotes from it.
import { llm, type Quote } from "llmethod";
import "./model";

interface Product {
  name: string;
  description: string;
}

class Shop {
  /** Choose the item that best suits the wish. */
  @llm()
  async choose<T extends Product>(items: T[], wish: string): Promise<T> {}

  /** Quote the words that say how to clean the product. */
  @llm()
  async cleaning(text: string): Promise<Quote> {}
}

// The model is not shown `shelf`, which Product does not declare.
const catalogue = [
  { name: "Teapot", description: "Serves four at the table. Wash by hand.", shelf: "A1" },
  { name: "Travel mug", description: "Keeps coffee hot on trips. Dishwasher safe.", shelf: "B4" },
  { name: "Water jug", description: "Fits a fridge door. Rinse after use.", shelf: "C2" },
];

async function main(): Promise<void> {
  const shop = new Shop();
  const item = await shop.choose(catalogue, "hot coffee on the train");
  console.log(`${item.name}, from shelf ${item.shelf}`);
  console.log(`The catalogue's own object: ${catalogue.includes(item)}`);

  const { text, start, end, source } = await shop.cleaning(item.description);
  console.log(`"${text}", at ${start} to ${end} of ${source}`);
}

void main();
