import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { startServer, type Server } from "../support/servers";
import { project } from "../transformer/hosts/project";

const APP = `import { llm } from "llmethod";
export class Reviews {
  /** Judge the review. */
  @llm({ model: "openai:m", price: { input: 1000, output: 0 }, maxRepairs: 0 })
  async judge(reviewText: string, stars?: number): Promise<{ summary: string; score: number }> {}
}`;

let server: Server;
const app = project({ "package.json": { type: "module" }, "app.ts": APP });
beforeAll(async () => {
  server = await startServer();
  app.write(
    ".env",
    `\ufeff# The local server\r\nOPENAI_BASE_URL="${server.origin}/v1"\r\nOPENAI_API_KEY=key\r\n`,
  );
});
afterAll(() => server.close());

function start(...args: string[]) {
  const main = path.join(__dirname, "../../dist/cli/main.js");
  const child = spawn(process.execPath, [main, ...args], {
    cwd: app.at("."),
    env: { PATH: process.env.PATH },
  });
  const ended = Promise.all([once(child, "exit"), child.stdout.toArray(), child.stderr.toArray()]);
  return {
    child,
    ended: ended.then(([[status], out, err]) => ({ status, out: out.join(""), err: err.join("") })),
  };
}
const map = (...args: string[]) => start("map", "app.ts", "Reviews.judge", ...args);
const verdict = (summary: string) => JSON.stringify({ summary, score: -1 });

test("a killed job carries on, and writes each row once, with the model's text as text", async () => {
  app.write("rows.csv", "Reviews;;\r\nID;Review Text;Stars\r\n-1;good;4,5\r\n2;bad;\r\n3;odd;1.234\r\n");
  const first = map("rows.csv", "-o", "out.csv", "--concurrency", "1");
  server.play(verdict("=1+1"), () => void first.child.kill("SIGKILL"));
  await first.ended;
  expect([fs.existsSync(app.at("out.csv")), server.requests[0].body.messages.at(-1).content]).toEqual([
    false,
    '{"reviewText":"good","stars":4.5}',
  ]);

  server.play(verdict('a "b", c'));
  const { status, err } = await map("rows.csv", "-o", "out.csv").ended;
  expect(app.read("out.csv").split("\n")).toEqual([
    "\ufeffID,Review Text,Stars,summary,score,error",
    `-1,good,"4,5",'=1+1,-1,`,
    '2,bad,,"a ""b"", c",-1,',
    expect.stringMatching(/^3,odd,1.234,,,".*may mark thousands or decimals/),
    "",
  ]);
  expect([server.requests.length, status]).toEqual([1, 1]);
  expect(err).toContain("Wrote 3 rows to out.csv, 1 of them from an earlier start.");
});

test("JSON Lines come out with every value unchanged, in a file that keeps its link and mode", async () => {
  const fields = '"id":1234567890123456789,"sums":[0.10,"7"],"review_text":"good","result":0';
  app.write("rows.jsonl", `{${fields}}\n`);
  fs.writeFileSync(app.at("real.jsonl"), "old", { mode: 0o600 });
  fs.symlinkSync("real.jsonl", app.at("out.jsonl"));
  server.play(verdict("=ok"));
  expect((await map("rows.jsonl", "-o", "out.jsonl").ended).status).toBe(0);
  expect(app.read("real.jsonl")).toBe(`{${fields},"result_2":${verdict("=ok")}}\n`);
  expect(fs.statSync(app.at("real.jsonl")).mode & 0o777).toBe(0o600);
});

test("--estimate prints tokens and cost, and sends nothing", async () => {
  app.write("long.csv", `reviewText\n${`${"x".repeat(40_000)}\n`.repeat(2)}`);
  server.play();
  const { out } = await map("long.csv", "--estimate").ended;
  expect(out).toMatch(
    /^Rows: +2\n.*openai:m\nInput tokens: +about 20,\d{3}\n.*\nCost: +about \$20\.\d\d, or \$10\.\d\d with --batch/,
  );
  expect(server.requests).toEqual([]);
});

test("a file without the parameter's column is refused before any request", async () => {
  app.write("other.csv", "id,body\n1,good\n");
  server.play();
  const { status, err } = await map("other.csv", "-o", "other.jsonl").ended;
  expect([status, server.requests]).toEqual([1, []]);
  expect(err).toContain(
    'no single column is named "reviewText", which the method needs. The columns are "id", "body".',
  );
});

test("run loads .env too", async () => {
  app.write("key.mjs", "console.log(process.env.OPENAI_API_KEY)");
  expect((await start("run", "key.mjs").ended).out).toBe("key\n");
});
