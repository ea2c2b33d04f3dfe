// A support chat. Start it with `npm run start:web`.
import { readFileSync } from "node:fs";
import { serve } from "@hono/node-server";
import { buildSync } from "esbuild";
import { Hono } from "hono";
import { chatHandler } from "llmethod/server";
import "../model";
import { customerOf } from "./shop";
import { Support } from "./support";

const chat = chatHandler(new Support(), "reply", {
  session(request) {
    const customer = customerOf(request);
    return customer && { user: customer.id, options: { inject: { customer } } };
  },
});

const page = `${__dirname}/page`;
const [script] = buildSync({
  entryPoints: [`${page}/app.tsx`],
  bundle: true,
  minify: true,
  write: false,
}).outputFiles;
const app = new Hono()
  .all("/api/chat/*", (c) => chat(c.req.raw))
  .get("/", (c) => c.html(readFileSync(`${page}/index.html`, "utf8")))
  .get("/style.css", (c) => c.body(readFileSync(`${page}/style.css`), 200, { "content-type": "text/css" }))
  .get("/app.js", (c) => c.body(script.text, 200, { "content-type": "text/javascript" }));

const address = { hostname: "127.0.0.1", port: Number(process.env.PORT ?? 3000) };
serve({ fetch: app.fetch, ...address }, ({ port }) => console.log(`http://${address.hostname}:${port}`));
