import { openai } from "llmethod";
import { APIS } from "../support/servers";
import { useServer } from "./fixtures";
import { ask } from "./requests";

const server = useServer();
beforeEach(() => server().play("Hi."));

test("a header that a user's fetch adds to one request is not in the next", async () => {
  const fetch = (url: string, init: RequestInit) => {
    (init.headers as Headers).append("x-trace", "one");
    return server().fetch(url, init);
  };
  const model = openai("m", { baseURL: `${server().origin}/v1`, fetch });
  await ask(model);
  await ask(model);
  expect(server().requests.map(({ headers }) => headers["x-trace"])).toEqual(["one", "one"]);
});

test.each(APIS)(
  "long and short messages in any script arrive whole each time that they are sent, on %s",
  async (api) => {
    const texts = ["語🌊".repeat(600), "é", `${"x".repeat(2000)}${"🌊".slice(0, 1)}`];
    const messages = texts.map(
      (content, index) => ({ role: index === 1 ? "assistant" : "user", content }) as const,
    );
    for (const model of [server().model(api), server().model(api, { vendor: true })]) {
      await ask(model, { messages });
      await ask(model, { messages });
    }
    const inOrder = new RegExp(`"${texts[0]}".*"é".*"x{2000}\ufffd"`, "u");
    expect(server().requests.map(({ body }) => inOrder.test(JSON.stringify(body)))).toEqual([
      true,
      true,
      true,
      true,
    ]);
  },
);
