// What leaves a run, for a browser, a log or a model.
import { llm, tool, withOptions, type Middleware, type Run } from "llmethod";
import { readRun } from "llmethod/client";
import { scripted } from "llmethod/testing";
import { failure } from "../support/runs";

interface Invoice {
  /** In cents. */
  amount: number;
}

class Office {
  /** The newest invoice. */
  @tool()
  invoice(): Invoice {
    return { amount: 1999 };
  }
  /** Change an invoice. */
  @tool()
  change(to: Invoice): Invoice {
    return to;
  }
  @llm()
  find(clues?: unknown): Run<{ name: string }> {}
  @llm()
  async scores(): Promise<{ byEmail: Record<string, number> }> {}
}

describe("a response with the value of a run hook", () => {
  async function responseWith(value: object) {
    const lookUp: Middleware = { run: async () => value };
    return withOptions(new Office(), { use: [lookUp] })
      .find()
      .toResponse();
  }

  test("has only the declared properties, though the model was never asked", async () => {
    const response = await responseWith({ name: "Ann", passwordHash: "secret" });
    expect(await response.clone().text()).not.toContain("secret");
    expect(await readRun(response)).toEqual({ name: "Ann" });
  });

  test("is an error if the value does not fit the type", async () => {
    expect(await (await responseWith({ name: null, passwordHash: "secret" })).text()).toBe(
      '{"error":"setup"}\n',
    );
  });
});

test("an error's message names declared keys, and not those of a dictionary", async () => {
  const model = scripted(['{"byEmail":{"ann@example.com":"high","Bob":"low"}}']);
  const { message } = await failure(withOptions(new Office(), { model, maxRepairs: 0 }).scores());
  expect(message).toContain("byEmail[*], byEmail.* still");
});

test.each([
  { kind: "a generator", value: ["a"].values() },
  { kind: "URLSearchParams", value: new URLSearchParams("a=1") },
])("$kind is refused, and not sent as an empty object", async ({ value }) => {
  const { message } = await failure(withOptions(new Office(), { model: scripted([]) }).find(value));
  expect(message).toContain("clues: expected an array of its items");
});

test("the comments within a tool's result reach the model, once for each tool", async () => {
  const model = scripted([{ result: { name: "Ann" } }]);
  await withOptions(new Office(), { model }).find();
  expect(model.requests[0].tools.map(({ description }) => description)).toEqual([
    "The newest invoice.\n\nresult.amount: In cents.",
    "Change an invoice.",
  ]);
});
