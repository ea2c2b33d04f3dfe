import { openai, withOptions, wrapModels, type Model, type Options } from "llmethod";
import { failure } from "../support/runs";
import { Reader, useServer } from "./fixtures";

const server = useServer();
beforeEach(() => server().play(({ headers }) => `for ${headers.authorization}`));

const say = (options: Options) => withOptions(new Reader(), options).say("?");

const shouting = (model: Model, more: Partial<Model> = {}): Model => ({
  id: model.id,
  async reply(request) {
    const reply = await model.reply(request);
    return { ...reply, message: { role: "assistant", content: reply.message.content.toUpperCase() } };
  },
  ...more,
});

test("a tenant's key reaches the model inside a wrapper, which is made once for each key", async () => {
  const wrap = jest.fn(([model]: Model[]) => shouting(model));
  const model = wrapModels([server().model("chat")], wrap);
  const answers = [];
  for (const apiKey of ["ann", "bob", "ann"]) answers.push(await say({ model, apiKey }));
  expect(answers).toEqual(["FOR BEARER ANN", "FOR BEARER BOB", "FOR BEARER ANN"]);
  expect(wrap).toHaveBeenCalledTimes(3);
});

test("wrappers with an identity share cache entries only under the same key", async () => {
  const cache = new Map();
  for (const apiKey of ["ann", "bob", "ann"]) {
    const model = wrapModels([server().model("chat")], ([inner]) => shouting(inner, { identity: () => 1 }));
    await say({ model, apiKey, cache });
  }
  expect(server().requests.map(({ headers }) => headers.authorization)).toEqual(["Bearer ann", "Bearer bob"]);
});

test("a copy of a model with another reply shares no cache entry with the model", async () => {
  const [cache, model] = [new Map(), server().model("chat", { apiKey: "ann" })];
  await say({ model, cache });
  expect(await say({ model: { ...model, reply: shouting(model).reply }, cache })).toBe("FOR BEARER ANN");
});

test("two tenants whose own fetch adds the key share no cache entry", async () => {
  const cache = new Map();
  const answers = [];
  for (const authorization of ["ann", "bob"]) {
    const fetch = (url: string, init: RequestInit) =>
      server().fetch(url, { ...init, headers: { authorization } });
    answers.push(await say({ model: openai("m", { baseURL: `${server().origin}/v1`, fetch }), cache }));
  }
  expect(answers).toEqual(["for ann", "for bob"]);
});

test.each([
  { kind: "a copy", wrap: (model: Model) => ({ ...model }) },
  { kind: "a proxy", wrap: (model: Model) => new Proxy(model, {}) },
])("a key is refused for $kind of a model, which making the model again would drop", async ({ wrap }) => {
  const error = await failure(say({ model: wrap(server().model("chat")), apiKey: "ann" }));
  expect([error.code, error.message]).toEqual(["setup", expect.stringContaining("wrapModels")]);
});

test("a hand-written wrapper does not send a tenant's request under the key of the model inside it", async () => {
  const model = shouting(server().model("chat", { apiKey: "ours" }));
  const error = await failure(say({ model, apiKey: "ann" }));
  expect([error.code, error.message]).toEqual(["setup", expect.stringContaining("wrapModels")]);
  expect(server().requests).toEqual([]);
  expect(await say({ model, apiKey: "ours" })).toBe("FOR BEARER OURS");
});
