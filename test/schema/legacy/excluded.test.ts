import { Exclude, Expose } from "class-transformer";
import { defineTool, llm, task, type RunEvent } from "llmethod";
import { scripted } from "llmethod/testing";
import { watched } from "../ask";

class User {
  name = "Ann";
  @Exclude() password = "secret";
}

class Admin extends User {
  @Exclude({ toPlainOnly: true }) token = "secret";
}

@Exclude()
class Card {
  @Expose() name = "Ann";
  number = "secret";
}

class Bank {
  @llm() async declared(user: Admin, card: Card): Promise<string> {}
  @llm() async undeclared(user: unknown, card: Record<string, unknown>): Promise<string> {}
  @llm() async structural(user: { name: string; password: string }, card: object): Promise<string> {}
  @llm() async admin(): Promise<Admin> {}
}

test.each(["declared", "undeclared", "structural"] as const)(
  "a field marked @Exclude is not sent when its class is %s",
  async (method) => {
    const { view, requests } = watched(new Bank(), ["ok"]);
    await view[method](new Admin(), new Card() as never);
    expect(requests[0]!.messages.at(-1)!.content).toContain('{"user":{"name":"Ann"},"card":{"name":"Ann"}}');
    expect(JSON.stringify(requests)).not.toContain("secret");
  },
);

test("a model may fill a field only if it is excluded with toPlainOnly", async () => {
  const { view, requests } = watched(new Bank(), ['{"name":"Bob","token":"new"}']);
  expect(await view.admin()).toMatchObject({ name: "Bob", password: "secret", token: "new" });
  expect(Object.keys(requests[0]!.result!.properties!)).toEqual(["name", "token"]);
  expect(JSON.stringify(requests)).not.toContain("secret");
});

test("a field marked @Exclude is not in a tool's progress, which a browser may get", async () => {
  const events: RunEvent[] = [];
  const tools = [defineTool({ name: "look", run: (_, { progress }) => progress({ user: new User() }) })];
  const model = scripted([{ calls: [{ name: "look" }] }, { result: { result: "ok", message: "" } }]);
  await task("Look.", { model, tools, onEvent: (event) => void events.push(event) });
  expect(events.find(({ type }) => type === "progress")).toHaveProperty("data", { user: { name: "Ann" } });
});
