// examples/web in Chromium, with the real useChat. SCREENSHOTS=FOLDER also saves what it looks like.
import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import type { Browser, Page } from "playwright-core";
import { launchBrowser } from "../support/browser";
import { sendEvents, startServer, type Server, type Step } from "../support/servers";

let model: Server;
let app: ChildProcess;
let browser: Browser;
let page: Page;
let url: string;
const pageErrors: Error[] = [];

beforeAll(async () => {
  model = await startServer();
  const { HOME, XDG_CACHE_HOME, HF_ENDPOINT, NODE_EXTRA_CA_CERTS } = process.env;
  const forEmbedder = { HOME, XDG_CACHE_HOME, HF_ENDPOINT, NODE_EXTRA_CA_CERTS };
  app = spawn(process.execPath, ["--import", "llmethod/register", "examples/web/server.ts"], {
    cwd: join(__dirname, "../.."),
    env: { ...forEmbedder, PORT: "0", OPENAI_BASE_URL: `${model.origin}/v1`, LLMETHOD_MODEL: "openai:test" },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const started = once(app.stdout!, "data");
  browser = await launchBrowser();
  page = await browser.newPage({ viewport: { width: 1000, height: 720 } });
  page.on("pageerror", (error) => pageErrors.push(error));
  url = String(await started).trim();
  await page.goto(url);
});

afterAll(async () => {
  app.kill();
  await Promise.all([browser.close(), model.close()]);
});

beforeEach(async () => {
  await click("New chat");
  await sees("how can we help?");
});

afterEach(() => expect([...pageErrors, ...model.rejections]).toEqual([]));

const click = (name: string) => page.getByRole("button", { name, exact: true }).last().click();
const sees = (text: string) => page.getByText(text).first().waitFor();
const idle = () => page.getByRole("button", { name: "Answer again" }).waitFor();
const thread = () => page.locator("article > p, article h3").allTextContents();
const calling = (name: string, args: object) => ({ calls: [{ name, args }] });
/** The contents of the newest request's messages, after its system prompt. */
const heard = () =>
  model.requests
    .at(-1)!
    .body.messages.slice(1)
    .map(({ content }: { content: string }) => content);

async function say(text: string) {
  await page.getByRole("textbox", { name: "Message" }).fill(text);
  await page.keyboard.press("Enter");
}

/** A reply of which the model sends the first half, and the rest when it is told to. */
function halting(text: string) {
  let finish!: () => void;
  let closed!: Promise<unknown>;
  const step: Step = (request, response) => {
    const { events } = request.render({ text });
    const half = events.length >> 1;
    sendEvents(response, events.slice(0, half));
    closed = once(response, "close");
    finish = () => sendEvents(response, events.slice(half)).end();
  };
  return { step, finish: () => finish(), closed: () => closed };
}

async function screenshot(name: string) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
}

const LONG = "First of all, thank you for asking. The rest of this answer comes a little later.";

test("an answer streams in, and a reload in the middle of it loses nothing", async () => {
  const reply = halting(LONG);
  model.play(reply.step);
  await say("Hello");
  await sees("First of all");
  expect((await thread()).join()).not.toContain("later");
  await page.reload();
  await sees("First of all");
  reply.finish();
  await idle();
  expect(await thread()).toEqual(["Hello", LONG]);
  expect(model.requests).toHaveLength(1);
});

test("Stop ends the request to the model, and keeps what had come", async () => {
  const reply = halting(LONG);
  model.play(reply.step);
  await say("Hello");
  await sees("First of all");
  await click("Stop");
  await Promise.all([reply.closed(), idle()]);
  await page.reload();
  await idle();
  expect(await thread()).toEqual(["Hello", expect.stringMatching(/^First of all/), "Stopped"]);
});

test("a refund waits through a reload, and is made once it is approved", async () => {
  model.play(calling("refund", { orderId: 1077 }), "It is on its way to your card.");
  await say("Refund the jacket");
  await sees("Refund order 1077?");
  await page.reload();
  await click("Approve");
  await sees("to your card.");
  await idle();
  expect(await thread()).toEqual([
    "Refund the jacket",
    "Refunded €89 for Rain jacket",
    "It is on its way to your card.",
  ]);

  model.play("You have had that refund.");
  await click("Answer again");
  await sees("still stands");
});

test("a refund that is denied is not made", async () => {
  model.play(calling("refund", { orderId: 1042 }), calling("listOrders", {}), "I left it as it is.");
  await click("Refund order 1042");
  await click("Deny");
  await sees("I left it as it is.");
  expect(await thread()).toContain("Refund order 1042: not approved");
  expect(JSON.parse(heard().at(-1))[0]).toMatchObject({ id: 1042, status: "delivered" });
});

test("a new message takes the approval's buttons away", async () => {
  model.play(calling("refund", { orderId: 1042 }), "Cancelled.");
  await click("Refund order 1042");
  await sees("Refund order 1042?");
  await idle();
  await say("No wait");
  await sees("Cancelled.");
  expect(await thread()).toEqual([
    "Refund order 1042",
    "Refund order 1042: not approved",
    "No wait",
    "Cancelled.",
  ]);
});

test("an edit replaces the message and its answer", async () => {
  model.play("Tents are in aisle 4.", "Boots are in aisle 2.");
  await say("Tents?");
  await sees("aisle 4");
  await click("Edit");
  await say("Boots?");
  await sees("aisle 2");
  await page.reload();
  await idle();
  expect(await thread()).toEqual(["Boots?", "Boots are in aisle 2."]);
  expect(heard()).toEqual(['{"message":"Boots?"}']);
});

test("markup from the model and from the user stays text", async () => {
  const markup = `<img src="x" onerror="document.title='run'"><script>document.title='run'</script><b>bold</b>`;
  model.play(markup);
  await say(markup);
  await idle();
  expect(await thread()).toEqual([markup, markup]);
  expect(await page.locator("main :is(img, script, b)").count()).toBe(0);
  expect(await page.title()).toBe("Trailhead support");
});

test("each customer has a chat and orders of their own", async () => {
  model.play("Hello Ann.", calling("refund", { orderId: 1042 }), "I cannot find it.");
  await say("I am Ann");
  await sees("Hello Ann.");
  await click("Bob");
  await sees("Hello Bob");
  await say("Refund order 1042");
  await click("Approve");
  await sees("There is no order 1042 on this account.");
  await click("Ann");
  await sees("I am Ann");
  expect(await thread()).toEqual(["I am Ann", "Hello Ann."]);
});

test("the help centre is searched by meaning and quoted, and the page fits a phone", async () => {
  await screenshot("welcome");
  const quote = "Boots that were worn only indoors count as new.";
  model.play(
    calling("searchHelp", { question: "Can I send back shoes I tried on?" }),
    JSON.stringify({ result: quote.toLowerCase() }),
    "Yes, as long as you wore them only indoors. You have 60 days from delivery, and the label is free.",
    { text: "Of course. Those are order 1042, for €129.", ...calling("refund", { orderId: 1042 }) },
  );
  await click("Can I return boots that I have tried on?");
  await sees("the label is free");
  await idle();
  expect(await page.locator("mark").textContent()).toBe(quote);
  await say("Then please refund my trail boots");
  await sees("Refund order 1042?");
  await idle();
  await screenshot("desktop");

  await page.setViewportSize({ width: 360, height: 740 });
  await screenshot("phone");
  await page.emulateMedia({ colorScheme: "dark" });
  await screenshot("phone-dark");
  const overflow =
    "[document.documentElement, document.querySelector('main')].some((e) => e.scrollWidth > 360)";
  expect(await page.evaluate(overflow)).toBe(false);
});
