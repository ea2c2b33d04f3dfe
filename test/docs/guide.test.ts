import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { startServer, type Server, type Step } from "../support/servers";

const root = join(__dirname, "../..");
// Inside the package, so that "llmethod" resolves.
const folder = join(__dirname, "programs");
const pages = readdirSync(join(root, "docs/guide")).map((name) => basename(name, ".md"));

const calling = (name: string, args = {}) => ({ calls: [{ name, args }] });
const answer = (value: unknown) => JSON.stringify(value);

/** `results` are the tool results that the model has been sent by the last request. */
const cases: { page: string; steps: Step[]; prints: unknown; results?: unknown[] }[] = [
  {
    page: "getting-started",
    steps: [answer({ title: "Charged twice", team: "billing", urgent: true })],
    prints: "billing true\n",
  },
  {
    page: "how-a-call-works",
    steps: [calling("add", { x: 8, y: 5 }), answer({ result: 14 })],
    prints: expect.stringMatching(
      /^runStart\nmodelStart\nmodelEnd\ntoolStart\ntoolEnd\nmodelStart\n(text\n)+modelEnd\nrunEnd\n14\n$/,
    ),
    results: ["13"],
  },
  {
    page: "tools",
    steps: [calling("order", { id: 6 }), calling("order", { id: 5 }), "It cost 30."],
    prints: "It cost 30.\n",
    results: [expect.stringContaining("There is no order 6."), '{"total":30}'],
  },
  {
    page: "results",
    steps: [answer({ result: { guests: 4, day: "2027-03-12", evidence: "Four of us" } })],
    prints: "4 2027 four of us\n",
  },
  { page: "examples", steps: [answer({ result: "card" })], prints: "card\n" },
  {
    page: "middleware",
    steps: [...["Tolstoy", "War", "Anna"].map((words) => calling("search", { words })), "Nothing, sorry."],
    prints: "Searching for Tolstoy\nSearching for War\nNothing, sorry.\n",
    results: ["[]", "[]", expect.stringContaining("No searches are left.")],
  },
  {
    page: "long-runs",
    steps: [...[12, 13, 14].map((hour) => calling("log", { hour })), "The disk was full."],
    prints: "Compacted the conversation.\nThe disk was full.\n",
  },
  {
    page: "bulk-work",
    steps: [
      ({ body }) => answer({ result: /love/.test(body.messages.at(-1).content) ? "happy" : "unhappy" }),
    ],
    prints: "0 happy\n1 unhappy\n240 tokens\n",
  },
  {
    page: "chat-app",
    steps: [calling("orders"), "Soon"],
    prints: expect.stringMatching(/"toolName":"orders"[^]*"delta":"Soon"[^]*data: \[DONE\]/),
    results: ['["A teapot, due on Friday"]'],
  },
  { page: "testing", steps: [], prints: "A denied refund does not run.\n" },
  {
    page: "from-the-ai-sdk",
    steps: [calling("forecast", { city: "Oslo" }), answer({ items: ["hat", "boots"], coat: true })],
    prints: "hat, boots true\n",
    results: ["-3"],
  },
];

let server: Server;

async function node(...args: string[]) {
  const env = { OPENAI_BASE_URL: `${server.origin}/v1`, LLMETHOD_MODEL: "openai:test" };
  const { stdout } = await promisify(execFile)(process.execPath, args, {
    cwd: folder,
    env,
    timeout: 120_000,
  });
  return stdout;
}

// One build of all the programs costs much less than starting the loader for each.
beforeAll(async () => {
  server = await startServer();
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  for (const page of pages) {
    const text = readFileSync(join(root, `docs/guide/${page}.md`), "utf8");
    writeFileSync(join(folder, `${page}.mts`), /^```ts\n([^]*?)^```/m.exec(text)![1]);
  }
  const compilerOptions = { noEmit: false, declaration: false, types: ["node"] };
  const config = { extends: "../../tsconfig.json", compilerOptions, exclude: [] };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config));
  await node(join(root, "dist/cli/main.js"), "build");
});

afterAll(async () => {
  await server.close();
  rmSync(folder, { recursive: true });
});

test("every page of the guide has a case here", () => {
  expect(cases.map(({ page }) => page).sort()).toEqual([...pages].sort());
});

test.each(cases)("the first program of $page runs", async ({ page, steps, prints, results }) => {
  server.play(...steps);
  expect(await node(`${page}.mjs`)).toEqual(prints);
  expect(server.rejections).toEqual([]);
  if (results) expect(server.requests.at(-1)!.results).toEqual(results);
});

test("the program of bulk-work pays nothing when it is run again", async () => {
  server.play(answer({ result: "happy" }));
  const first = await node("bulk-work.mjs");
  expect(await node("bulk-work.mjs")).toBe(first.replace(/\d+ tokens/, "0 tokens"));
});
