import { getRequestListener } from "@hono/node-server";
import { llm, openai } from "llmethod";
import { chatHandler } from "llmethod/server";
import { listen } from "./listen.mjs";

const [baseURL] = process.argv.slice(2);

class Assistant {
  /** Answer the user. */
  @llm({ model: openai("bench", { baseURL, apiKey: "key" }) })
  async reply(message: string): Promise<string> {}
}

listen(getRequestListener(chatHandler(new Assistant(), "reply", { session: () => ({ user: "ann" }) })));
