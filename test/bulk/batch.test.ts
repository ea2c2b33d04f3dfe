import { llm, tool, type LlmethodError } from "llmethod";
import { map, type MapOptions } from "llmethod/bulk";
import { memoryStore } from "llmethod/store";
import { call, failure, gather, tick } from "../support/runs";
import type { ApiName } from "../support/servers";
import { batchServer, type Verdict } from "./batch-server";

class Shop {
  @tool()
  stock(): number {
    return 99;
  }

  /** Give the item's number. */
  @llm()
  async number(item: string): Promise<number> {
    return llm.body(item);
  }
}

const servers: { close(): void }[] = [];
afterAll(() => servers.forEach((server) => server.close()));

/** Starts a job, and stops it while its first batch is at work. */
async function whileHeld(
  server: Awaited<ReturnType<typeof batchServer>>,
  start: (signal: AbortSignal) => Promise<unknown>,
) {
  const controller = new AbortController();
  server.hold = true;
  const stopped = failure(start(controller.signal));
  while (server.batches.length === 0) await tick(10);
  controller.abort();
  await stopped;
  server.hold = false;
}

/** Answers "item-N" with N, unless `special` has something else for it in that batch. */
async function shop(
  api: ApiName,
  special: (n: number, batch: number) => Verdict | undefined = () => undefined,
) {
  const server = await batchServer(api, ({ text, results }, batch) => {
    const n = Number(/item-(\d+)/.exec(text)![1]);
    return special(n, batch) ?? { text: `{"result":${results[0] ?? n}}` };
  });
  servers.push(server);
  const start = (count: number, options: MapOptions = {}) =>
    map(
      new Shop(),
      "number",
      Array.from({ length: count }, (_, n) => [`item-${n}`]),
      { model: server.model, batch: true, ...options },
    );
  const values = async (count: number, options?: MapOptions) =>
    (await gather(start(count, options))).map(
      ({ value, error }) => value ?? (error as LlmethodError).status ?? error!.message,
    );
  const interrupt = (options: MapOptions) => whileHeld(server, (signal) => values(3, { ...options, signal }));
  return { server, start, values, interrupt };
}

describe.each<ApiName>(["chat", "responses", "anthropic"])("%s", (api) => {
  test.concurrent(
    "tool rounds, repairs, and expired or overloaded entries go into the next batch",
    async () => {
      const first: Verdict[] = [call("stock"), { text: "no" }, "expired", "overloaded", "invalid"];
      const { server, values } = await shop(api, (n, batch) => (batch === 0 ? first[n] : undefined));
      expect(await values(6)).toEqual([99, 1, 2, 3, 400, 5]);
      expect(server.sizes()).toEqual([6, 4]);
    },
  );
});

describe.each<ApiName>(["responses", "anthropic"])("%s", (api) => {
  test.concurrent.each([
    { when: "after it was created", loseAnswer: false },
    { when: "before its id was known", loseAnswer: true },
  ])("a second start collects a batch that was left $when", async ({ loseAnswer }) => {
    const { server, values, interrupt } = await shop(api);
    const saved = { store: memoryStore(), id: "job" };
    server.loseAnswer = loseAnswer;
    await interrupt(saved);
    expect([await values(3, saved), server.sizes(), server.batches[0].cancelled]).toEqual([
      [0, 1, 2],
      [3],
      false,
    ]);
  });

  test.concurrent("a batch whose answer was lost is found, and not created again", async () => {
    const { server, values } = await shop(api);
    server.loseAnswer = true;
    expect([await values(2), server.sizes()]).toEqual([[0, 1], [2]]);
  });

  test.concurrent("without a store, a job that stops cancels its batch", async () => {
    const { server, interrupt } = await shop(api);
    await interrupt({});
    expect(server.batches[0].cancelled).toBe(true);
  });
});

test.concurrent("a batch costs half", async () => {
  const job = (await shop("chat")).start(2, { price: { input: 10_000, output: 0 } });
  await gather(job);
  expect(job.usage).toMatchObject({ inputTokens: 200, cost: 1 });
});

test.concurrent("an entry that always expires fails after three batches", async () => {
  const { server, values } = await shop("chat", () => "expired");
  expect([await values(1), server.sizes()]).toEqual([
    [expect.stringContaining("expired in each of its batches")],
    [1, 1, 1],
  ]);
});

test.concurrent("a batch over the account's limit on queued tokens is split", async () => {
  const { server, values } = await shop("chat");
  server.maxQueued = 2;
  expect([await values(4), server.sizes()]).toEqual([
    [0, 1, 2, 3],
    [4, 2, 2],
  ]);
});

test.concurrent(
  "a batch whose rows timed out is collected at the next start, and not paid for again",
  async () => {
    const { server, values } = await shop("chat");
    const options = { store: memoryStore(), id: "job" };
    server.hold = true;
    expect(await values(2, { ...options, timeoutMs: 600 })).not.toContain(1);
    server.hold = false;
    expect([await values(2, options), server.batches.length]).toEqual([[0, 1], 1]);
  },
);

describe("a batch that has been paid for", () => {
  test.concurrent(
    "is kept by a start on fewer rows, and by one that is refused for a removed row",
    async () => {
      class Plain {
        @llm() async number(item: string): Promise<number> {}
      }
      const { server } = await shop("responses");
      const saved = { store: memoryStore(), id: "job", model: server.model, batch: true };
      const start = (items: number[], signal?: AbortSignal) =>
        gather(
          map(
            new Plain(),
            "number",
            items.map((n) => [`item-${n}`]),
            { ...saved, signal },
          ),
        );
      await whileHeld(server, (signal) => start([0, 1, 2], signal));
      expect((await failure(start([1, 2]))).message).toContain("has moved");
      await start([0]);
      expect([(await start([0, 1, 2])).map(({ value }) => value), server.sizes()]).toEqual([[0, 1, 2], [3]]);
    },
  );

  test.concurrent("is collected though the prompt is computed, and would now differ", async () => {
    let day = "Monday";
    class Dated {
      @llm({ system: () => `It is ${day}.` }) async number(item: string): Promise<number> {}
    }
    const { server } = await shop("responses");
    const saved = { store: memoryStore(), id: "job", model: server.model, batch: true };
    const start = (signal?: AbortSignal) =>
      gather(map(new Dated(), "number", [["item-7"]], { ...saved, signal }));
    await whileHeld(server, start);
    day = "Tuesday";
    expect([(await start())[0].value, server.sizes()]).toEqual([7, [1]]);
  });
});
