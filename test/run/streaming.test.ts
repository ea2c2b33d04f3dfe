import fc from "fast-check";
import { fallback, llm, LlmethodError, tool, withOptions } from "llmethod";
import type { Model, Options, Run, RunEvent, ToolContext } from "llmethod";
import { readRun } from "llmethod/client";
import { scripted } from "llmethod/testing";
import { call, failure, gather, never, tick } from "../support/runs";

interface Trip {
  /** A private note for the model. */
  city: string;
  days: number;
  starts: Date;
  stops: { name: string; kind: "museum" | "park" }[];
}

/** A private prompt. */
class Planner {
  signals: AbortSignal[] = [];

  @tool()
  lookUp(): string {
    return "private tool data";
  }
  @tool()
  hang(context: ToolContext): Promise<string> {
    this.signals.push(context.signal);
    return never();
  }
  @tool({ timeoutMs: 10 })
  slow(context: ToolContext): Promise<string> {
    return this.hang(context);
  }
  @tool()
  @llm({ tools: ["lookUp", "hang"] })
  async helper(): Promise<string> {}

  @llm()
  plan(): Run<Trip> {}
  @llm()
  echo(id: number): Run<number> {}
  @llm()
  story(): AsyncIterable<string> {}
  @llm()
  dates(): AsyncIterable<{ at: Date }> {}
}

const stops = [
  { name: 'The "Louvre" 🖼', kind: "museum" },
  { name: "Tuileries", kind: "park" },
];
const trip = { city: "Paris", days: 345, starts: new Date("2027-03-04T00:00:00Z"), stops };
const planner = (model: Model, options: Options = {}) => withOptions(new Planner(), { model, ...options });

/** Streams some text, and then fails or waits. */
const breaking = (text: string, end: () => Promise<never>): Model & { signal?: AbortSignal } => ({
  id: "breaking",
  async reply(request) {
    this.signal = request.signal;
    request.onDelta?.({ type: "text", text });
    await tick(5);
    return end();
  },
});
const outage = () => Promise.reject(new LlmethodError("model", "the stream broke.", { transient: true }));

describe("partials", () => {
  test("grow, never change, show only whole numbers and literals, and end with the value", async () => {
    const run = planner(scripted([{ ...call("lookUp"), text: "Let me look." }, { result: trip }])).plan();
    const seen = [];
    for await (const partial of run.partials()) seen.push({ partial, then: JSON.stringify(partial) });
    expect(seen.length).toBeGreaterThan(8);
    for (const { partial, then } of seen) {
      expect(JSON.stringify(partial)).toBe(then);
      expect([undefined, 345]).toContain(partial.days);
      expect([undefined, "museum"]).toContain(partial.stops?.[0]?.kind);
    }
    expect(seen.at(-1)!.partial).toEqual(trip);
    expect(await run).toEqual(trip);
  });

  test("end with the same value wherever the chunks are split", async () => {
    const text = `Here:\n\`\`\`json\n${JSON.stringify(trip)}\n\`\`\``;
    await fc.assert(
      fc.asyncProperty(fc.uniqueArray(fc.nat(text.length)), async (cuts) => {
        const edges = [0, ...cuts.sort((a, b) => a - b)];
        const pieces = edges.map((edge, index) => text.slice(edge, edges[index + 1]));
        expect(
          (
            await gather(
              planner(scripted([{ text: pieces }]))
                .plan()
                .partials(),
            )
          ).at(-1),
        ).toEqual(trip);
      }),
      { seed: 1, numRuns: 40 },
    );
  });

  test("a slow reader skips to the latest", async () => {
    const run = planner(scripted([{ result: trip }])).plan();
    let count = 0;
    for await (const partial of run.partials()) if (partial && ++count === 1) await run;
    expect(count).toBe(2);
  });

  test("leaving early cancels the request", async () => {
    const model = breaking('{"city":"Pa', never);
    const run = planner(model).plan();
    for await (const partial of run.partials()) if (partial.city) break;
    expect(model.signal!.aborted).toBe(true);
    expect(await failure(run)).toMatchObject({ code: "aborted", usage: { incomplete: true } });
  });

  test("a broken stream rejects the loop", async () => {
    await expect(gather(planner(breaking('{"city":', outage)).plan().partials())).rejects.toMatchObject({
      code: "model",
    });
  });
});

describe("iterables", () => {
  test("text includes what is said before a tool call", async () => {
    const pieces = await gather(
      planner(scripted([{ ...call("lookUp"), text: "Wait. " }, "Once upon a time"])).story(),
    );
    expect(pieces.length).toBeGreaterThan(3);
    expect(pieces.join("")).toBe("Wait. Once upon a time");
  });

  test("each item comes decoded, before the reply has ended", async () => {
    const model = breaking('{"result":[{"at":"2027-01-02T00:00:00Z"},{"at', never);
    for await (const item of planner(model).dates()) {
      expect(item).toEqual({ at: new Date("2027-01-02T00:00:00Z") });
      break;
    }
    expect(model.signal!.aborted).toBe(true);
  });

  test("a bad first item is repaired, and a bad later one rejects", async () => {
    const [good, bad] = [{ at: "2027-01-02T00:00:00Z" }, { at: "soon" }];
    expect(
      await gather(planner(scripted([{ result: [bad, good] }, { result: [good] }])).dates()),
    ).toHaveLength(1);
    const model = scripted(() => ({ result: [good, bad] }));
    expect((await failure(gather(planner(model).dates()))).code).toBe("invalid_output");
    expect(model.requests).toHaveLength(1);
  });

  test("no fallback takes over once text is yielded, though one does for partials", async () => {
    let breakOff: () => void;
    const yielded = new Promise<void>((resolve) => (breakOff = resolve));
    const model = () =>
      fallback(
        breaking('{"city":"Ro', () => yielded.then(outage)),
        scripted([{ result: trip }]),
      );
    const read = async () => {
      for await (const piece of planner(model()).story()) if (piece) breakOff();
    };
    expect((await failure(read())).code).toBe("model");
    expect((await gather(planner(model()).plan().partials())).at(-1)).toEqual(trip);
  });
});

describe("a response", () => {
  const script = () => scripted([{ ...call("lookUp"), text: "private musing" }, { result: trip }]);

  test("carries typed partials and the value, and nothing private", async () => {
    const remote = readRun<Trip>(planner(script()).plan().toResponse());
    const seen = await gather(remote.partials());
    expect(seen.length).toBeGreaterThan(5);
    expect(seen.at(-2)!.starts).toEqual(trip.starts);
    expect(await remote).toEqual(trip);
    expect(await planner(script()).plan().toResponse().text()).not.toContain("private");
  });

  test("gives a value the types of the union's member that has no property missing", async () => {
    class Diary {
      @llm() when(): Run<{ at: string; doubt: string } | { at: Date }> {}
    }
    const model = scripted([{ result: { at: "1970-01-01T00:00:00Z" } }]);
    expect(await readRun(withOptions(new Diary(), { model }).when().toResponse())).toEqual({
      at: new Date(0),
    });
  });

  test("carries an error's code and not its message", async () => {
    const error = await failure(
      readRun(
        planner(scripted([new Error("private host")]))
          .plan()
          .toResponse(),
      ),
    );
    expect(error.code).toBe("model");
    expect(error.message).not.toContain("private");
    expect((await failure(readRun(new Response("<html>", { status: 502 })))).message).toContain("502");
  });

  test("aborts the run when the reader leaves", async () => {
    const run = planner(breaking('{"city":"Pa', never)).plan();
    for await (const partial of readRun<Trip>(run.toResponse()).partials()) if (partial.city) break;
    expect((await failure(run)).code).toBe("aborted");
  });
});

describe("events", () => {
  const usage = { inputTokens: 10, outputTokens: 2 };
  const nested = () =>
    scripted([
      { ...call("helper"), usage, thought: "Hm." },
      { text: "ok", usage },
      { text: "?", usage },
      { result: 7, usage },
    ]);

  test("tell the whole tree, as plain JSON", async () => {
    const run = planner(nested()).echo(7);
    const events = await gather(run.events());
    expect(events.flatMap((event) => (event.type === "text" ? [] : event.type)).join(" ")).toBe(
      "runStart modelStart thought modelEnd toolStart runStart modelStart modelEnd runEnd toolEnd modelStart modelEnd repair modelStart modelEnd runEnd",
    );
    expect(JSON.parse(JSON.stringify(events))).toStrictEqual(events);
    const [outer, inner] = events.filter((event) => event.type === "runStart");
    const { callId } = events.find((event) => event.type === "toolStart")!;
    expect(inner).toMatchObject({ method: "Planner.helper", parentId: outer.runId, parentCallId: callId });
    expect(events.at(-1)).toMatchObject({ value: 7, usage: { totalTokens: 48 } });
    expect(run.usage.totalTokens).toBe(48);
    expect(run.messages).toHaveLength(6);
  });

  test.each([
    ["modelStart", 0],
    ["toolStart", 1],
  ])("throwing at %s stops what would follow, and is rethrown as it is", async (type, requests) => {
    const stop = new RangeError("over budget");
    const model = nested();
    const onEvent = async (event: RunEvent) => {
      await tick();
      if (event.type === type) throw stop;
    };
    expect(await failure(planner(model, { onEvent }).echo(7))).toBe(stop);
    expect(model.requests).toHaveLength(requests);
  });

  test("debug prints a tree without terminal control codes", async () => {
    const write = jest.spyOn(process.stderr, "write").mockReturnValue(true);
    await planner(scripted([call("helper"), "\x07\x00h\x1b[2Ji\x9b", { result: 7 }]), { debug: true }).echo(
      7,
    );
    const printed = write.mock.calls.map(([line]) => line).join("");
    write.mockRestore();
    expect(printed).toMatch(
      /^┌ Planner\.echo \{"id":7\}\n[^]*│ ┌ Planner\.helper[^]*│ ← helper hi\n[^]*└ 7 /,
    );
    expect(printed).not.toMatch(/(?!\n)\p{Cc}/u);
  });
});

describe("limits", () => {
  test("an abort during a nested tool signals it, settles, and leaves a whole history", async () => {
    const controller = new AbortController();
    const model = scripted([
      { calls: [{ name: "lookUp" }, { name: "helper" }], usage: { inputTokens: 5 } },
      call("hang"),
    ]);
    const view = planner(model, { signal: controller.signal });
    const run = view.echo(1);
    while (view.signals.length === 0) await tick();
    controller.abort();
    const error = await failure(run);
    expect(error).toMatchObject({ code: "aborted", usage: { inputTokens: 5 } });
    expect(error.messages.slice(2)).toMatchObject([
      { content: "private tool data" },
      { name: "helper", isError: true },
    ]);
    expect([view.signals[0].aborted, model.requests.length]).toEqual([true, 2]);
  });

  test("timeouts hold for the run and for a tool", async () => {
    expect((await failure(planner(scripted(never), { timeoutMs: 10 }).echo(1))).code).toBe("timeout");
    const view = planner(scripted([call("slow")]));
    expect(await failure(view.echo(1))).toMatchObject({
      code: "timeout",
      message: expect.stringContaining('"slow"'),
    });
    expect(view.signals[0].aborted).toBe(true);
  });

  test.each([{ maxSteps: 3 }, { maxTotalTokens: 25 }])("%j counts nested calls", async (limit) => {
    const model = scripted((_, index) => ({
      ...call(index ? "lookUp" : "helper"),
      usage: { inputTokens: 10 },
    }));
    expect(await failure(planner(model, limit).echo(1))).toMatchObject({
      code: "limit",
      usage: { totalTokens: 30 },
    });
    expect(model.requests).toHaveLength(3);
  });
});
