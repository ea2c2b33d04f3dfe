import { embedder } from "llmethod";

export interface Article {
  title: string;
  body: string;
}

const articles: Article[] = [
  {
    title: "Returns",
    body: "You can return anything within 60 days of delivery. Boots that were worn only indoors count as new. Return labels are free, and are in your order's email.",
  },
  {
    title: "Refunds",
    body: "A refund goes back to the card that you paid with. The money takes three to five working days to arrive. Gift cards are refunded as shop credit.",
  },
  {
    title: "Delivery",
    body: "Orders placed before 2 pm leave the same day. Delivery takes two working days, and is free over 50 euros. We ship to every country in the EU.",
  },
  {
    title: "Repairs and warranty",
    body: "Tents and jackets have a warranty of five years. We mend broken zips and torn seams free of charge. A repair takes about two weeks.",
  },
  {
    title: "Sizes",
    body: "Our boots run small, so order half a size up. Jackets leave room for a fleece. You can swap for another size at no cost.",
  },
];

const embed = embedder("local");
let vectors: readonly ArrayLike<number>[] | undefined;

/** The article that is nearest in meaning. The vectors have length 1, so the largest dot product wins. */
export async function nearestArticle(question: string): Promise<Article> {
  vectors ??= await embed(articles.map(({ title, body }) => `${title}. ${body}`));
  const asked = Array.from((await embed([question]))[0]);
  const scores = vectors.map((vector) => asked.reduce((sum, value, at) => sum + value * vector[at], 0));
  return articles[scores.indexOf(Math.max(...scores))];
}
