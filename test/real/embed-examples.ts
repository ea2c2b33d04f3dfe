// Prints what embedder.test.ts checks, as JSON.
import { embedder, FewShot, llm, withOptions, type Embed } from "llmethod";
import { scripted } from "llmethod/testing";

class Bank {
  @llm()
  async intent(message: string): Promise<string> {
    return llm.body();
  }
}

const EXAMPLES = {
  stolen: "A thief took my wallet",
  exchange: "What is the rate for converting dollars into euros?",
  closing: "Please terminate our contract and delete the profile",
};
const QUERIES = [
  "What now? The purse is gone, I was robbed",
  "My foreign currency fees",
  "I want to cancel a subscription",
];

/** For each query, the answer of the one example that was chosen. */
async function chosen(embed?: Embed): Promise<string[]> {
  const bank = new Bank();
  const shots = new FewShot(bank);
  for (const [intent, message] of Object.entries(EXAMPLES)) {
    shots.llmCall("intent", message);
    shots.llmReturn("intent", intent);
  }
  const model = scripted(
    ({ messages }) => messages.find(({ role }) => role === "assistant")?.content ?? "none",
  );
  const view = withOptions(bank, { model, context: shots.nearest(1, { embed }) });
  return Promise.all(QUERIES.map((query) => view.intent(query)));
}

async function main(): Promise<void> {
  const embed = embedder("local");
  const vectorsOf = async (texts: string[]) => (await embed(texts)).map((vector) => Array.from(vector));
  const seen = {
    byWords: await chosen(),
    byMeaning: await chosen(embed),
    lengths: (await vectorsOf(["", "A long story. ".repeat(100_000)])).map((vector) => Math.hypot(...vector)),
    endings: await vectorsOf(
      ["cats", "taxes"].map((topic) => `${"A long story. ".repeat(100)} It is about ${topic}.`),
    ),
    alone: (await vectorsOf(["a cat"]))[0],
    inBatch: (await vectorsOf(["a much longer sentence about dogs", "a cat"]))[1],
    error: await Promise.resolve(embedder("local:no-such-folder")(["a"])).catch(({ message }) => message),
  };
  console.log(JSON.stringify(seen));
}

void main();
