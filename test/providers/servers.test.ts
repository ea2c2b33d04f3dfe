import { anthropic, openai, type Message, type ModelRequest } from "llmethod";
import { failure } from "../support/runs";
import { APIS, sendJson, type ApiName, type Wire } from "../support/servers";
import { useServer } from "./fixtures";
import { ask, json, loop, NOW, QUESTION } from "./requests";

const server = useServer();
const words = (count: number): Message => ({ role: "user", content: "word ".repeat(count) });

/** A model on a server that also has an API of its own, beside the vendors' APIs under /v1. */
function modelWith(api: ApiName, origin: string, ownApi: (path: string, body: Wire) => Response | undefined) {
  const paths: string[] = [];
  const fetch = async (url: string, init: RequestInit) => {
    const { pathname } = new URL(url);
    if (pathname.startsWith("/v1/")) return server().fetch(url, init);
    paths.push(pathname);
    return ownApi(pathname, init.body && JSON.parse(init.body as string)) ?? json({ error: "no" }, 404);
  };
  const model =
    api === "anthropic"
      ? anthropic("Small", { baseURL: origin, fetch })
      : openai("Small", { api, baseURL: `${origin}/v1`, fetch });
  return { model, paths };
}

/** Answers "Hi." with these fields and headers added. */
function playWith(fields: Wire, headers = {}) {
  server().play((request, response) =>
    sendJson(response, 200, { ...request.render({ text: "Hi." }).response, ...fields }, headers),
  );
}

describe("Ollama", () => {
  /** It counts a word as a token, and lists the model only once that is loaded. */
  function ollama({ api = "chat" as ApiName, origin = "http://ollama.test:11434", hidden = false } = {}) {
    const state = { window: 4096, isLoaded: false, trials: [] as Wire[] };
    const made = modelWith(api, origin, (path, body) => {
      if (hidden) return undefined;
      const loaded = { name: "small:latest", context_length: state.window };
      if (path === "/api/ps") return json({ models: state.isLoaded ? [loaded] : [] });
      state.isLoaded = true;
      if (body.messages.length > 0) state.trials.push(body);
      const tokens = body.messages.flatMap(({ content }: Wire) => content.split(" ")).length;
      const refuses = body.truncate === false && tokens > state.window;
      return refuses ? json({ error: "the input length exceeds the context length" }, 400) : json({});
    });
    return { ...made, state };
  }
  const counted = (prompt_tokens: number, completion_tokens = 1) => ({
    usage: { prompt_tokens, completion_tokens },
  });

  beforeEach(() => server().play("Hi."));

  test.each(APIS)("is not sent a request that it would cut short, on %s", async (api) => {
    const { model } = ollama({ api });
    const error = await failure(ask(model, { messages: [words(5000)] }));
    expect(error).toMatchObject({ code: "context", window: 4096 });
    expect(error.message).toContain("OLLAMA_CONTEXT_LENGTH");
    expect([server().requests.length, model.contextWindow]).toEqual([0, 4096]);
  });

  test("is recognised on another port by its first reply, which is then not used", async () => {
    playWith({ system_fingerprint: "fp_ollama", ...counted(4000) });
    const { model } = ollama({ origin: "http://ollama.test" });
    const error = await failure(ask(model, { messages: [words(200), words(3990)] }));
    expect(error).toMatchObject({ code: "context", window: 4096, usage: { inputTokens: 4000 } });
  });

  test("gets no further request for a short prompt", async () => {
    const { model, paths } = ollama();
    await ask(model);
    expect(paths).toEqual([]);
  });

  test("is asked about a long request that fits in the form of its own API, and then answers it", async () => {
    const { model, state } = ollama();
    const reply = await ask(model, { messages: [words(1000), ...loop()], tools: [NOW] });
    expect(reply.message.content).toBe("Hi.");
    expect(state.trials).toMatchObject([
      { tools: [{ function: { name: "now" } }], options: { num_predict: 1 } },
    ]);
    expect(state.trials[0].messages[3].tool_calls).toMatchObject([
      { function: { name: "now", arguments: {} } },
    ]);
  });

  test("answers a request that it had to refuse, once it has been restarted with a larger context", async () => {
    playWith(counted(5010));
    const { model, state } = ollama();
    await failure(ask(model, { messages: [words(5000)] }));
    state.window = 32_768;
    expect((await ask(model, { messages: [words(5000)] })).message.content).toBe("Hi.");
  });

  test("fails when a long reply has pushed the prompt out of the context", async () => {
    playWith(counted(100, 4000));
    expect(await failure(ask(ollama().model))).toMatchObject({ code: "context", window: 4096 });
  });

  test("behind a proxy that hides its own API, fails when it counts fewer tokens than there were words", async () => {
    playWith(counted(2050));
    const error = await failure(ask(ollama({ hidden: true }).model, { messages: [words(5000)] }));
    expect(error.code).toBe("context");
  });
});

describe("a server that a gateway hides", () => {
  async function askCounting(...requests: [sent: number, counted: number][]) {
    const { model } = modelWith("chat", "http://gateway.test", () => undefined);
    let reply;
    for (const [sent, prompt_tokens] of requests) {
      playWith({ usage: { prompt_tokens, completion_tokens: 1 } });
      reply = await ask(model, { messages: [words(sent)] });
    }
    return reply;
  }

  test("fails when it has cut a prompt to the size of its context", async () => {
    expect(await failure(askCounting([9000, 4096]))).toMatchObject({ code: "context", window: 4096 });
  });

  test("fails when its count, which was right before, shows that it has dropped messages", async () => {
    expect((await failure(askCounting([100, 130], [9000, 700]))).code).toBe("context");
  });

  test("is trusted if it counts nothing, as for a reply from its cache", async () => {
    expect((await askCounting([100, 130], [9000, 0]))!.message.content).toBe("Hi.");
  });

  test("is trusted if it gives the same count for every request", async () => {
    expect((await askCounting([5, 10], [9000, 10]))!.message.content).toBe("Hi.");
  });
});

describe("llama-server", () => {
  const HEADERS = { server: "llama.cpp" };
  const withTools: Partial<ModelRequest> = { messages: [QUESTION], tools: [NOW] };
  const llama = (api: ApiName, render: (body: Wire) => string) =>
    modelWith(api, "http://llama.test", (path, body) =>
      json(path === "/props" ? { default_generation_settings: { n_ctx: 120 } } : { prompt: render(body) }),
    );

  beforeEach(() => playWith({}, HEADERS));

  test.each(APIS)("fails if its chat template drops the tools, on %s", async (api) => {
    const { model } = llama(api, ({ messages }) => messages[0].content);
    expect((await failure(ask(model, withTools))).message).toContain("promptedTools()");
  });

  test("is asked only once whether its chat template shows the tools", async () => {
    const { model, paths } = llama("chat", JSON.stringify);
    await ask(model, withTools);
    await ask(model, withTools);
    expect(paths).toEqual(["/apply-template"]);
  });

  test("has a reply that filled the context count as cut off, though its Responses API calls it complete", async () => {
    expect((await ask(llama("responses", String).model)).finish).toBe("length");
  });

  test.each([
    { limit: 8, finish: "length" },
    { limit: 9, finish: "stop" },
    { limit: -1, finish: "stop" },
  ])("with --n-predict $limit, a reply of 8 tokens ends with $finish", async ({ limit, finish }) => {
    playWith({ usage: { input_tokens: 3, output_tokens: 8, total_tokens: 11 } }, HEADERS);
    const { model } = modelWith("responses", "http://llama.test", (path) =>
      path === "/slots" ? json([{ id: 0 }, { id: 1, params: { n_predict: limit } }]) : undefined,
    );
    expect((await ask(model)).finish).toBe(finish);
  });
});

test("MiniMax's status field fails a reply only if its code is not 0", async () => {
  const model = server().model("chat", { maxRetries: 0 });
  playWith({ base_resp: { status_code: 0, status_msg: "" } });
  expect((await ask(model)).message.content).toBe("Hi.");
  playWith({ base_resp: { status_code: 1008, status_msg: "insufficient balance" } });
  expect((await failure(ask(model))).message).toContain("no credit");
});
