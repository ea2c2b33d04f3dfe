import { fallback, llm, openai, tool, withOptions, type Options } from "llmethod";
import { scripted } from "llmethod/testing";
import { limiter, type Limits } from "../support/limited";
import { call, failure, tick } from "../support/runs";

class Echo {
  @tool()
  look(): string {
    return "seen";
  }

  /** Repeat it. */
  @llm({ tools: [] })
  async say(text: string): Promise<string> {
    return llm.body(text);
  }

  /** Look, and then answer. */
  @llm()
  async study(text: string): Promise<string> {
    return llm.body(text);
  }
}

// The clock is fake, so the times below are exact counts of simulated milliseconds.
beforeEach(
  () => void jest.useFakeTimers({ doNotFake: ["nextTick", "queueMicrotask"], now: 1_800_000_000_000 }),
);
afterEach(() => void jest.useRealTimers());

async function finish<T>(work: Promise<T>): Promise<T> {
  let settled = false;
  void work.finally(() => (settled = true)).catch(() => undefined);
  while (!settled) await jest.advanceTimersByTimeAsync(50);
  return work;
}

type Verdict = { accepted: boolean; headers?: Record<string, string>; error?: object };
let hosts = 0;

/** A provider behind `fetch`, on a host of its own, whose replies take 200 ms and refusals 5. */
function provider(judge: (tokens: number, key: string, text: string) => Verdict) {
  const baseURL = `http://provider-${++hosts}.test/v1`;
  const began = Date.now();
  const seen: { at: number; text: string; tokens: number; accepted: boolean }[] = [];
  const fetch = async (_: unknown, init?: RequestInit) => {
    const { messages, tools } = JSON.parse(String(init!.body));
    const text: string = messages.at(-1).content;
    const tokens = 20 + Math.ceil(text.length / 4);
    const { accepted, headers, error } = judge(
      tokens,
      new Headers(init!.headers).get("authorization")!,
      text,
    );
    seen.push({ at: Date.now() - began, text, tokens, accepted });
    await tick(accepted ? 200 : 5);
    const looks = tools && text !== "seen";
    const message = looks
      ? { tool_calls: [{ id: "1", type: "function", function: { name: "look", arguments: "{}" } }] }
      : { content: "ok" };
    const usage = { prompt_tokens: tokens - 5, completion_tokens: 5, total_tokens: tokens };
    const body = accepted
      ? { choices: [{ message, finish_reason: "stop" }], usage }
      : { error: error ?? { message: "Rate limit reached" } };
    return Response.json(body, { status: accepted ? 200 : 429, headers });
  };
  const model = (settings = {}) => openai("m", { baseURL, apiKey: "key", fetch, ...settings });
  return {
    seen,
    model,
    echo: (options: Options = {}) => withOptions(new Echo(), { model: model(), ...options }),
    elapsed: () => Date.now() - began,
  };
}

const many = <T>(count: number, each: (index: number) => Promise<T>) =>
  Promise.all(Array.from({ length: count }, (_, index) => each(index)));

test.each<Limits & { name: string; idealMs: number }>([
  { name: "a limit on requests that no header reports", requests: 60, perMs: 1000, idealMs: 9000 },
  { name: "a window that no header reports", requests: 60, perMs: 1000, kind: "window", idealMs: 9200 },
  {
    name: "OpenAI's limit on tokens",
    requests: 1000,
    tokens: 6000,
    perMs: 1000,
    headers: "openai",
    idealMs: 9000,
  },
  {
    name: "Anthropic's limit by the minute",
    requests: 400,
    perMs: 60_000,
    headers: "anthropic",
    idealMs: 30_000,
  },
])("600 calls at once keep to $name, and none is lost", async ({ idealMs, ...limits }) => {
  const { echo, seen, elapsed } = provider(limiter(limits));
  const view = echo();
  expect(await finish(many(600, () => view.say("x".repeat(310))))).toEqual(Array(600).fill("ok"));
  expect(seen.length / 600).toBeLessThan(1.2);
  expect(elapsed() / idealMs).toBeLessThan(1.25);
});

test("a first burst begins with 64 requests, and grows while none is refused", async () => {
  const { echo, seen } = provider(() => ({ accepted: true }));
  await finish(many(192, () => echo().say("x")));
  expect(seen.filter(({ at }) => at < 200)).toHaveLength(64);
  expect(seen.filter(({ at }) => at < 400)).toHaveLength(192);
});

test("the pace picks up again when the limit is lifted", async () => {
  const slow = limiter({ requests: 10, perMs: 1000 });
  const { echo, elapsed } = provider((tokens) => (elapsed() < 3000 ? slow(tokens) : { accepted: true }));
  await finish(many(500, () => echo().say("x")));
  expect(elapsed()).toBeLessThan(30_000);
});

test("nothing is sent before the time that the server asked for", async () => {
  const { echo, seen, elapsed } = provider(() => ({
    accepted: elapsed() > 0,
    headers: { "retry-after": "20" },
  }));
  await finish(Promise.all([echo().say("first"), tick(100).then(() => echo().say("later"))]));
  expect(seen.map(({ at }) => Math.floor(at / 1000))).toEqual([0, 20, 20]);
});

test("one key's limit does not slow another's", async () => {
  const { model, echo, elapsed } = provider((_, key) => ({
    accepted: key.endsWith("other") || elapsed() > 0,
    headers: { "retry-after": "30" },
  }));
  const limited = echo().say("x");
  await finish(tick(100).then(() => echo({ model: model({ apiKey: "other" }) }).say("x")));
  expect(elapsed()).toBeLessThan(1000);
  await finish(limited);
});

test("a waiting call obeys its signal and its timeoutMs, and leaves no timer", async () => {
  const { echo, seen } = provider(() => ({ accepted: false, headers: { "retry-after": "60" } }));
  const controller = new AbortController();
  setTimeout(() => controller.abort(), 1000);
  const errors = await finish(
    Promise.all([
      failure(echo({ signal: controller.signal }).say("x")),
      failure(echo({ timeoutMs: 2000 }).say("x")),
    ]),
  );
  expect([errors.map(({ code }) => code), seen.length, jest.getTimerCount()]).toEqual([
    ["aborted", "timeout"],
    2,
    0,
  ]);
});

test("a run in mid-loop goes ahead of new calls", async () => {
  const { echo, seen } = provider(() => ({ accepted: true }));
  const view = echo({ rateLimit: { requests: 2, perMs: 1000 } });
  await finish(Promise.all([view.study("x"), many(20, () => view.say("x"))]));
  expect(seen.findIndex(({ text }) => text === "seen")).toBeLessThan(4);
});

test("a fallback moves on at once, and maxRetries: 0 sends one request", async () => {
  const { model, echo, seen, elapsed } = provider(() => ({
    accepted: false,
    headers: { "retry-after": "30" },
  }));
  expect(await finish(echo({ model: fallback(model(), scripted(["spare"])) }).say("x"))).toBe("spare");
  expect(await finish(failure(echo({ model: model({ maxRetries: 0 }) }).say("x")))).toMatchObject({
    status: 429,
  });
  expect([seen.length, elapsed() < 1000]).toEqual([2, true]);
});

test("a spent quota fails at once", async () => {
  const { echo, seen } = provider(() => ({
    accepted: false,
    error: { type: "insufficient_quota", message: "No credit" },
  }));
  expect(await finish(failure(echo().say("x")))).toMatchObject({ code: "model", transient: false });
  expect(seen).toHaveLength(1);
});

test("a server that refuses everything fails every waiting call after 75 seconds", async () => {
  const { echo, seen, elapsed } = provider(() => ({ accepted: false }));
  const errors = await finish(many(100, () => failure(echo().say("x"))));
  expect(errors.filter(({ message }) => /is limiting the rate of requests.*429/.test(message))).toHaveLength(
    100,
  );
  expect(Math.floor(elapsed() / 15_000)).toBe(5);
  expect(seen.length).toBeLessThan(100);
});

test.each([
  { unit: "requests", rateLimit: { requests: 10, perMs: 1000 }, most: 10 },
  { unit: "tokens", rateLimit: { tokens: 1200, perMs: 1000 }, most: 12 },
])("a stated limit on $unit is used, and never exceeded", async ({ rateLimit, most }) => {
  const { echo, seen } = provider(() => ({ accepted: true }));
  await finish(many(60, () => echo({ rateLimit }).say("x".repeat(309))));
  expect(
    Math.max(...seen.map((first) => seen.filter(({ at }) => at >= first.at && at < first.at + 1000).length)),
  ).toBe(most);
});

test("a stated limit holds for a model of the user's own, and for the rounds of a run", async () => {
  const times: number[] = [];
  const model = scripted(
    ({ messages }) => (times.push(Date.now()), messages.length === 1 ? call("look") : "ok"),
  );
  await finish(withOptions(new Echo(), { model, rateLimit: { requests: 1, perMs: 1000 } }).study("x"));
  expect(times[1] - times[0]).toBe(1050);
});

test.each([{ perMs: 1000 }, { requests: 5 }, { requests: 0, perMs: 1 }, { request: 5, tokens: 5, perMs: 1 }])(
  "the rateLimit %j is refused",
  (rateLimit) => {
    expect(() => withOptions(new Echo(), { rateLimit: rateLimit as never })).toThrow(
      '"rateLimit" must be { requests, tokens, perMs }',
    );
  },
);
