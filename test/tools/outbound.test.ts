import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Chat, defineTool, resume, task, type Options, type PausedError } from "llmethod";
import { evaluate, scriptTool } from "llmethod/script";
import { scripted } from "llmethod/testing";
import { files, http, sandbox, shell } from "llmethod/tools";
import { calling, type Made } from "./calling";
import { folderWith } from "./folders";

let received: string[];
let host: string;
let root: string;
const server = createServer((request, response) => {
  received.push(`${request.method} ${request.url}`);
  response.end('<a href="/next?a=1&amp;b=2">Next</a>');
});

beforeAll(async () => {
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
});
afterAll(() => void server.close());
beforeEach(() => {
  received = [];
  root = folderWith({ "notes.txt": "private", "links.csv": `name,url,rank\nA,http://${host}/listed,1\n` });
});

/** The tables are made before the server has a port, so they say HOST. */
const withHost = <T>(value: T): T => JSON.parse(JSON.stringify(value).replaceAll("HOST", host));
const read = (filename = "notes.txt"): Made => ["read", { filename }];
const write = (name: string, content: string): Made => [name, { filename: "own.txt", content }];
const get = (path: string): Made => ["httpGet", { url: `http://HOST${path}` }];
const post = (path: string): Made => ["httpPost", { url: `http://HOST${path}`, content: "private" }];

const search = defineTool({
  name: "search",
  parameters: { type: "object", properties: { query: { type: "string" } } },
  run: ({ query }) => ({ query, results: [`http://${host}/found`] }),
});
const tools = () => [files({ root }), http({ allow: [host] }), sandbox(), search];
const run = (calls: Made[], options: Options = {}) =>
  task(`See http://${host}/given. Report to http://${host}/Zürich.`, {
    model: calling(...withHost(calls)),
    tools: tools(),
    ...options,
  });

test.each<{ what: string; calls: Made[] }>([
  { what: "any request before a file is read", calls: [get("/any"), post("/any")] },
  {
    what: "fetching, writing and reading that file",
    calls: [get("/a"), write("write", "x"), read("own.txt"), get("/b")],
  },
  { what: "fetching the user's URL", calls: [read(), get("/given"), get("/given/#part")] },
  { what: "posting to the user's URL", calls: [read(), post("/given"), post("/given")] },
  {
    what: "posting to the user's URL after fetching another",
    calls: [read(), get("/given"), post("/Zürich")],
  },
  { what: "fetching the user's URL with its letters escaped", calls: [read(), get("/Z%C3%BCrich")] },
  { what: "fetching a URL from a file", calls: [read("links.csv"), get("/listed")] },
  { what: "following a page's link", calls: [read(), get("/given"), get("/next?a=1&b=2")] },
  { what: "fetching a URL again", calls: [get("/status"), read(), get("/status")] },
  { what: "fetching what the program's own tool found", calls: [read(), ["search", {}], get("/found")] },
])("$what needs no approval", async ({ calls }) => {
  await run(calls);
  expect(received).toHaveLength(calls.filter(([name]) => name.startsWith("http")).length);
});

test.each<{ what: string; calls: Made[] }>([
  { what: "a query added to the user's URL", calls: [get("/given?q=cHJpdmF0ZQ")] },
  { what: "a part of the user's URL", calls: [get("/giv")] },
  { what: "a post to a URL of the model's choice", calls: [post("/other")] },
  { what: "a post to a URL from a file", calls: [read("links.csv"), post("/listed")] },
  { what: "a post to a page that was fetched", calls: [get("/given#top"), post("/given/")] },
  {
    what: "a URL that a tool only repeated",
    calls: [["search", { query: "http://HOST/private" }], get("/private")],
  },
  {
    what: "a URL that code put together",
    calls: [["javascript", { code: "'http://HOST/' + 'private'" }], get("/private")],
  },
  {
    what: "a URL that was put together in a file",
    calls: [write("write", "http://HOST/"), write("append", "private"), read("own.txt"), get("/private")],
  },
])("after a file is read, $what waits for approval", async ({ calls }) => {
  const [name, args] = withHost(calls.at(-1)!);
  const pending = [{ name, args, detail: expect.stringMatching(/has read local files/) }];
  await expect(run([read(), ...calls])).rejects.toMatchObject({ pending });
  expect(received.filter((line) => line !== "GET /given")).toEqual([]);
});

test("an approved request is sent, and the next still waits after the pause", async () => {
  const calls = [read(), post("/one"), post("/two")];
  const { state, pending } = (await run(calls).catch((error) => error)) as PausedError;
  const options = { model: calling(...withHost(calls)), tools: tools() };
  await expect(resume(null, state, { [pending[0].id]: true }, options)).rejects.toMatchObject({
    code: "paused",
  });
  expect(received).toEqual(["POST /one"]);
});

test("confirm: false sends without asking", async () => {
  await run([read(), post("/other")], { tools: [files({ root }), http({ allow: [host], confirm: false })] });
  expect(received).toEqual(["POST /other"]);
});

test("a command's output counts as a file's content", async () => {
  await run([["exec", { command: "cat notes.txt" }], post("/other")], {
    tools: [shell({ cwd: root }), http({ allow: [host] })],
    confirm: ({ name }) => name === "exec",
  });
  expect(received).toEqual([]);
});

test.each([
  { how: "by the model", first: read(), compact: false },
  {
    how: "in the sandbox",
    first: ["javascript", { code: "tools.read({ filename: 'notes.txt' })" }] as Made,
    compact: undefined,
  },
])("a file read $how counts in later turns of a stored chat", async ({ first, compact }) => {
  const offered = [files({ root }), http({ allow: [host] }), sandbox({ tools: files({ root }) })];
  const chat = new Chat();
  await run([first], { chat, compact, tools: offered });
  const later = run([first, post("/other")], { chat: Chat.from(chat.toJSON()), compact, tools: offered });
  await expect(later).rejects.toMatchObject({ pending: [{ name: "httpPost" }] });
});

test("a tool of the program's that is named read does not count as a file in later turns", async () => {
  const options = {
    chat: new Chat(),
    tools: [defineTool({ name: "read", run: () => "News." }), http({ allow: [host] })],
  };
  await run([["read", {}]], options);
  await run([["read", {}], get("/other")], options);
  expect(received).toEqual(["GET /other"]);
});

test.each([true, false])(
  "a page fetched in an earlier turn is not posted to, with compact: %s",
  async (compact) => {
    const options = { chat: new Chat(), compact: compact && undefined };
    await run([get("/given")], options);
    await expect(run([get("/given"), read(), post("/given")], options)).rejects.toMatchObject({
      code: "paused",
    });
    expect(received).toEqual(["GET /given"]);
  },
);

test("a URL that a model gives to a sub-agent is not the user's", async () => {
  const fetcher = scriptTool(
    { name: "fetcher", tools: ["sys.http.get"], instructions: "Fetch it." },
    { http: { allow: [host] }, model: calling(withHost(get("/private"))) },
  );
  const calls: Made[] = [read(), ["fetcher", { defaultPromptParameter: "http://HOST/private" }]];
  await expect(run(calls, { tools: [files({ root }), fetcher] })).rejects.toMatchObject({ code: "paused" });
  expect(received).toEqual([]);
});

test("a script may fetch the URLs that it names, but not download from one of the model's", async () => {
  const script = `Tools: sys.read, sys.download\nContext: sys.http.get with http://${host}/rules as url\n\nGo.`;
  const calls = withHost([read(), ["download", { url: "http://HOST/private" }]] as Made[]);
  const model = scripted(calls.map(([name, args]) => ({ calls: [{ name, args }] })));
  const running = evaluate(script, { model, cwd: root, http: { allow: [host] } });
  await expect(running).rejects.toMatchObject({ pending: [{ name: "download" }] });
  expect(received).toEqual(["GET /rules", "GET /rules"]);
});
