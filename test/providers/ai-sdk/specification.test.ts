import { fallback, withOptions, type Model, type ModelRequest } from "llmethod";
import { failure, gather } from "../../support/runs";
import { Reader } from "../fixtures";
import type { Wire } from "../../support/servers";

/** A model written straight to the specification, which says "Hi." unless it is given other `parts` to stream. */
function modelOf(specificationVersion: string, reply: object = {}, parts: object[] = []) {
  const calls: Wire[] = [];
  const whole = { content: [{ type: "text", text: "Hi." }], finishReason: { unified: "stop" }, ...reply };
  return {
    specificationVersion,
    provider: "own",
    modelId: "one",
    calls,
    doGenerate: async (options: object) => (calls.push(options), whole),
    doStream: async (options: object) => (
      calls.push(options),
      { stream: (ReadableStream as Wire).from(parts) }
    ),
  };
}

const ask = (model: Parameters<typeof fallback>[0], more: Partial<ModelRequest> = {}) =>
  (fallback(model) as Model).reply({
    system: "",
    messages: [{ role: "user", content: "?" }],
    tools: [],
    ...more,
  });

test("version 2 has a plain finish reason and flat counts", async () => {
  const usage = { inputTokens: 9, outputTokens: 4, cachedInputTokens: 3, reasoningTokens: 1 };
  expect(await ask(modelOf("v2", { finishReason: "length", usage }))).toMatchObject({
    finish: "length",
    usage: { inputTokens: 9, outputTokens: 4, totalTokens: 13, cachedTokens: 3, reasoningTokens: 1 },
  });
});

test("an unknown version is refused", async () => {
  const error = await failure(withOptions(new Reader(), { model: modelOf("v1") }).say("?"));
  expect(error).toMatchObject({ code: "setup", message: expect.stringContaining("version v1") });
});

test("a stream with no finish part is a failure", async () => {
  const model = modelOf("v4", {}, [{ type: "text-delta", id: "1", delta: "Half an" }]);
  const error = await failure(gather(withOptions(new Reader(), { model }).write("?")));
  expect([error.code, error.transient]).toEqual(["model", true]);
});

test("reasoning is passed to version 4, and refused where it would be ignored", async () => {
  const model = modelOf("v4");
  await ask(model, { reasoning: "high" });
  expect(model.calls[0].reasoning).toBe("high");
  await expect(ask(modelOf("v3"), { reasoning: "high" })).rejects.toMatchObject({ code: "setup" });
});

test("each cited page is given once", async () => {
  const source = { type: "source", sourceType: "url", url: "https://example.com/", title: "Example" };
  const { sources } = await ask(modelOf("v4", { content: [source, source] }));
  expect(sources).toEqual([{ url: "https://example.com/", title: "Example" }]);
});

test("a rate limit that admission takes charge of uses up no retry", async () => {
  const model = modelOf("v4");
  const { doGenerate } = model;
  let refusals = 5;
  model.doGenerate = (options) =>
    refusals-- > 0
      ? Promise.reject(Object.assign(new Error("Slow down."), { statusCode: 429 }))
      : doGenerate(options);
  const limited: boolean[] = [];
  const admit = () => ({ end: ({ rateLimited }: { rateLimited: boolean }) => limited.push(rateLimited) > 0 });
  expect((await ask(model, { admit })).message.content).toBe("Hi.");
  expect(limited).toEqual([true, true, true, true, true, false]);
});
