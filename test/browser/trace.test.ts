import { spawnSync } from "node:child_process";
import { appendFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { llm, tool, ToolError, withOptions } from "llmethod";
import { compare, saveEvents, score } from "llmethod/evals";
import { scripted } from "llmethod/testing";
import type { Browser, Page } from "playwright-core";
import { launchBrowser } from "../support/browser";
import { call } from "../support/runs";

const MARKUP = `</pre></title><script>document.title = "ran"</script><img src=x onerror="document.title='ran'"> &amp; "'`;

/** You answer customers. */
class Desk {
  @tool()
  order(id: string): string {
    if (id !== "7") throw new ToolError(`No order ${id}.`);
    return `\n  shipped\n${MARKUP}`;
  }

  /** Is the customer angry? */
  @tool()
  @llm({ tools: [] })
  async angry(message: string): Promise<boolean> {}

  @llm({ tools: [] })
  async parse(message: string): Promise<{ id: string; items: string[] }> {}

  /** Give the number of days until delivery. */
  @llm()
  async days(message: string): Promise<number> {}
}

const folder = mkdtempSync(join(tmpdir(), "llmethod-trace-"));
const events = join(folder, "events.jsonl");
let browser: Browser;

const trace = (...files: string[]) =>
  spawnSync(process.execPath, ["dist/cli/main.js", "trace", ...files], { encoding: "utf8" });

/** Opens the file's page, which must load nothing else and have no element that came from its text. */
async function open(...files: string[]): Promise<Page> {
  const { stdout, stderr } = trace(...files);
  expect(stderr).toBe("");
  const page = await browser.newPage();
  const requests: string[] = [];
  page.on("request", (request) => requests.push(request.url()));
  await page.goto(pathToFileURL(stdout.trim()).href);
  expect(requests).toEqual([page.url()]);
  expect(await page.locator("script, img").count()).toBe(0);
  return page;
}

const model = scripted([
  {
    calls: [
      { name: "order", args: { id: "7" } },
      { name: "angry", args: { message: MARKUP } },
    ],
  },
  { result: true },
  call(MARKUP),
  call("order", { id: "8" }),
  "Soon.",
  { result: 2, usage: { inputTokens: 1200, outputTokens: 34 } },
]);

beforeAll(async () => {
  browser = await launchBrowser();
  await withOptions(new Desk(), { model, onEvent: saveEvents(events) }).days(MARKUP);
});

afterAll(async () => {
  await browser?.close();
  rmSync(folder, { recursive: true });
});

test("shows the call tree on a timeline, and each row opens to its exact text", async () => {
  const page = await open(events);
  const rows = page.locator(".row");
  const tree = [];
  for (const row of await rows.all()) {
    const badge = row.locator(".badge");
    tree.push({ text: await badge.innerText(), x: (await badge.boundingBox())!.x });
    const [bar, track] = await Promise.all(
      [".track i", ".track"].map((part) => row.locator(part).boundingBox()),
    );
    expect(bar!.x).toBeGreaterThanOrEqual(track!.x);
    expect(bar!.x + bar!.width).toBeLessThanOrEqual(track!.x + track!.width * 1.1);
  }
  const indents = [...new Set(tree.map(({ x }) => x))];
  expect(tree.map(({ text, x }) => ">".repeat(indents.indexOf(x)) + text).join(" ")).toBe(
    "run >model >tool >tool >>run >>>model >model >tool >model >tool >model >repair >model",
  );
  expect(await page.locator("dd").allInnerTexts()).toEqual(["1", "0", "6", "4", "1", "1,200 → 34"]);
  expect(await page.locator(".row.failed").count()).toBe(2);

  const shown = async (index: number): Promise<string[]> => {
    expect(await rows.nth(index).locator("pre:visible").count()).toBe(0);
    await rows.nth(index).locator("> summary").click();
    await rows.nth(index).locator(".body").waitFor();
    return rows.nth(index).locator("pre:visible").allTextContents();
  };
  expect((await shown(1)).slice(0, 2)).toEqual([
    model.requests[0].system,
    model.requests[0].messages[0].content,
  ]);
  expect(await shown(2)).toEqual(['{"id":"7"}', `\n  shipped\n${MARKUP}`]);
  expect(await page.title()).toBe("events.jsonl");
});

test("a score report has its failures first", async () => {
  const file = join(folder, "report.json");
  const cases = ["calm", MARKUP, "down"].map((text) => ({ args: [text] as [string], expected: false }));
  const replies = scripted([{ result: false }, { result: true }, new Error(MARKUP)]);
  writeFileSync(file, JSON.stringify(await score(new Desk(), "angry", cases, { model: replies }), null, 2));
  const page = await open(file);
  expect(await page.locator(".case > summary .badge").allInnerTexts()).toEqual(["fail", "error", "pass"]);
  expect(await page.locator("dd").first().innerText()).toBe("33.3%");
  await page.locator(".case > summary").nth(1).click();
  expect(await page.locator(".case[open] > .body > .bad pre:visible").textContent()).toContain(MARKUP);
  expect(await page.locator(".row:visible").count()).toBe(2);
});

test("two reports of labels are shown side by side, with their confusion tables", async () => {
  const cases = ["a", "a", "b", MARKUP.slice(0, 40)].map((expected, at) => ({
    args: [at] as [number],
    expected,
  }));
  const answers = { before: ["a", "b", "b", "a"], after: ["b", "a", "b", "a"] };
  const files = [];
  for (const [name, labels] of Object.entries(answers)) {
    files.push(join(folder, `${name}.json`));
    const metrics = {
      right: (label: string, { expected }) => ({ score: label === expected, reason: MARKUP }),
    };
    writeFileSync(files.at(-1)!, JSON.stringify(await score((at: number) => labels[at], cases, { metrics })));
  }
  const saved = join(folder, "comparison.json");
  writeFileSync(
    saved,
    JSON.stringify(compare(readFileSync(files[0], "utf8"), readFileSync(files[1], "utf8"))),
  );
  for (const page of [await open(...files), await open(saved)]) {
    expect(await page.locator(".pair .badge").allInnerTexts()).toEqual(["fell", "rose", "same", "same"]);
    expect(await page.locator(".pair").first().locator("bdi").allInnerTexts()).toEqual([
      "[0]",
      '"a"',
      '"a"',
      '"b"',
    ]);
    const [before, after] = await page.locator(".confusion").all();
    expect((await before.boundingBox())!.y).toBe((await after.boundingBox())!.y);
    expect(await after.locator("td").allInnerTexts()).toEqual(["", "1", "", "", "1", "1", "", "", "1"]);
  }
});

test("a wrong object shows the parts that differ", async () => {
  const file = join(folder, "objects.json");
  const replies = scripted([{ result: { id: "7", items: ["tea", "jam"] } }]);
  const report = await score(new Desk(), "parse", [{ args: ["a"], expected: { id: "7", items: ["tea"] } }], {
    model: replies,
  });
  writeFileSync(file, JSON.stringify(report));
  const cells = await (await open(file)).locator(".case > summary bdi").allTextContents();
  expect(cells).toEqual(['{"message":"a"}', "items[1]: absent", 'items[1]: "jam"']);
});

test("reads a file as editors save it, or as a crash leaves it, and names what is wrong with another", () => {
  const lines = readFileSync(events, "utf8").trim().split("\n");
  const file = join(folder, "saved.jsonl");
  const pageOf = (text: string): string => (
    writeFileSync(file, text),
    readFileSync(trace(file).stdout.trim(), "utf8")
  );
  expect(pageOf(`\uFEFF${lines.join("\r\n\r\n")}`)).toBe(pageOf(lines.join("\n")));

  expect(pageOf(`${lines[0]}\n${lines[1]}\n${lines[2].slice(0, 30)}`)).toMatch(
    /saved.jsonl:3 is not whole JSON[^]*unfinished/,
  );
  appendFileSync(file, `\n${lines[2].replace('"version":1', '"version":2')}`);
  expect(trace(file)).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/saved.jsonl:4 has version 2/),
  });
  writeFileSync(file, '{"text":"a"}\n{"text":"b"}');
  expect(trace(file)).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/saved.jsonl:1 is not an event/),
  });
});
