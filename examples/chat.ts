// A terminal chat that streams its replies, and asks before it changes anything. An empty line ends it.
import input from "@inquirer/input";
import { Chat, llm, terminal, tool, withOptions } from "llmethod";
import "./model";

/** You keep the user's shopping list. */
class Shopping {
  readonly #items = new Set<string>();

  /** Put an item on the list. */
  @tool({ confirm: true })
  add(item: string): Set<string> {
    return this.#items.add(item);
  }

  /** Answer the user, briefly. */
  @llm()
  reply(message: string): AsyncIterable<string> {}
}

/** The command's arguments if it has any, or else what the user types. */
async function* messages() {
  if (process.argv.length > 2) return yield* process.argv.slice(2);
  for (let line; (line = await input({ message: "You:" }).catch(() => ""));) yield line;
}

async function main() {
  const shopping = withOptions(new Shopping(), { ...terminal, chat: new Chat() });
  for await (const message of messages()) {
    for await (const text of shopping.reply(message)) process.stdout.write(text);
    console.log();
  }
}

main();
