import { llm, LlmethodError, resume, tool, withOptions } from "llmethod";
import type { ConfirmRequest, Middleware, Options, PausedError } from "llmethod";
import { map } from "llmethod/bulk";
import { memoryStore } from "llmethod/store";
import { scripted } from "llmethod/testing";
import { call, failure, gather, never, toolNames, toolResults } from "../support/runs";

class Billing {
  refunds = 0;
  hangs = false;

  @tool({ confirm: true, timeoutMs: 20 })
  async refund(): Promise<string> {
    this.refunds++;
    return this.hangs ? never() : "Refunded.";
  }
  @tool()
  @llm({ tools: ["refund"] })
  async clerk(): Promise<string> {}
  @tool()
  backOffice(): Promise<string> {
    return this.clerk();
  }
  @llm({ tools: ["clerk"] })
  async viaSubAgent(): Promise<string> {}
  @llm({ tools: ["backOffice"] })
  async viaTool(): Promise<string> {}
}

/** Calls its only tool, and then answers. */
const obliging = () =>
  scripted((request) => (toolResults(request).length > 0 ? "Done." : call(toolNames(request)[0])));
const billing = (options: Options) => withOptions(new Billing(), { model: obliging(), ...options });
const answer = (view: object, { state, pending }: PausedError, accept = true) =>
  resume(view, state, { [pending[0].id]: accept });

function approvingOnce() {
  const asked: ConfirmRequest[] = [];
  return { asked, confirm: (request: ConfirmRequest) => asked.push(request) === 1 };
}

test("a sub-agent that a hook runs again does not use the same approval again", async () => {
  const twice: Middleware = {
    tool: async (made, next) => (made.name === "clerk" && (await next(made)), next(made)),
  };
  const view = billing({ use: [twice] });
  const second = await failure<PausedError>(answer(view, await failure(view.viaSubAgent())));
  expect([view.refunds, second.pending]).toMatchObject([1, [{ name: "refund", mayHaveRun: true }]]);
});

test("two overlapping executions by one hook do not share an approval", async () => {
  const { asked, confirm } = approvingOnce();
  const view = billing({
    confirm,
    use: [{ tool: async (made, next) => (await Promise.allSettled([next(made), next(made)]), "Done.") }],
  });
  await view.clerk();
  expect([view.refunds, asked.map(({ mayHaveRun }) => mayHaveRun)]).toEqual([1, [undefined, true]]);
});

test("a nested run that starts over asks under a new id, and says that the call may have run", async () => {
  const { asked, confirm } = approvingOnce();
  const outage = new LlmethodError("model", "Down.");
  const model = scripted([call("backOffice"), call("refund"), outage, call("refund"), "Done.", "Done."]);
  const view = billing({ model, confirm });
  await resume(view, (await failure(view.viaTool())).state);
  expect([view.refunds, asked[1].mayHaveRun, asked[1].id === asked[0].id]).toEqual([1, true, false]);
});

test("a model that can decline hears what a failed sub-agent did, and so does the person who is asked again", async () => {
  const { asked, confirm } = approvingOnce();
  const outage = new LlmethodError("model", "Down.");
  const model = scripted([
    call("agent"),
    call("refund"),
    outage,
    call("agent"),
    call("refund"),
    "No.",
    "Sorry.",
  ]);
  class Desk {
    @tool({ confirm: true }) refund(): void {}
    @tool() @llm({ tools: ["refund"] }) async agent(): Promise<string> {}
    @llm({ canDecline: true }) async help(): Promise<string> {}
  }
  await withOptions(new Desk(), { model, confirm }).help();
  expect(model.requests[3].messages.at(-1)!.content).toMatch(
    /may have had its effect.\nIt had called refund.$/,
  );
  expect(asked.map(({ mayHaveRun }) => mayHaveRun)).toEqual([undefined, true]);
});

test("a model's repeat of a call that timed out says that it may have run", async () => {
  const { asked, confirm } = approvingOnce();
  const view = billing({
    model: scripted([call("refund"), call("refund"), "Sorry."]),
    confirm,
    canDecline: true,
  });
  view.hangs = true;
  await view.clerk();
  expect(asked.map(({ mayHaveRun }) => mayHaveRun)).toEqual([undefined, true]);
});

test.each([
  { first: true, refunds: 1 },
  { first: false, refunds: 0 },
])(
  "after map has collected a row that was answered $first, its state is refused",
  async ({ first, refunds }) => {
    const view = billing({ store: memoryStore() });
    const start = async () => (await gather(map(view, "clerk", [[]], { id: "job" })))[0];
    const paused = (await start()).error as PausedError;
    await answer(view, paused, first);
    expect((await start()).value).toBe("Done.");
    expect([(await failure(answer(view, paused))).code, view.refunds]).toEqual(["setup", refunds]);
  },
);
