// `chat-server.ts REDIS_URL MODEL_URL LOG [hang]`: with `hang`, a refund is made and never reports back.
import fs from "node:fs";
import { serve } from "@hono/node-server";
import { llm, openai, tool } from "llmethod";
import { chatHandler } from "llmethod/server";
import { redisStore } from "llmethod/store";

const [redis, baseURL, log, hang] = process.argv.slice(2);
// Written at once, so that SIGKILL loses none of it.
const note = (deed: string) => fs.appendFileSync(log, `${deed}\n`);

class Support {
  @tool()
  ship(order: number): void {
    note(`ship ${order}`);
  }

  @tool({ confirm: true })
  async refund(order: number): Promise<void> {
    note(`refund ${order}`);
    if (hang) await new Promise(() => {});
  }

  /** Answer the customer. */
  @llm({ model: openai("test", { baseURL, apiKey: "key" }) })
  async reply(message: string): Promise<string> {}
}

const chat = chatHandler(new Support(), "reply", {
  store: redisStore(redis),
  session: () => ({ user: "ann" }),
});
serve({ fetch: chat, hostname: "127.0.0.1", port: 0 }, ({ port }) => process.send!(port));
process.on("disconnect", () => process.exit());
