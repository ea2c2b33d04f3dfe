// Types that are made from other types must say all that those do.
import { FewShot, llm, tool } from "llmethod";
import { call, toolResults } from "../support/runs";
import { pathsOf, replying, watched } from "./ask";

interface Settings {
  /** @default true */
  notify: boolean;
}
interface Row {
  name: string;
  hash: string;
  [column: string]: unknown;
}
type Public = Omit<Row, "hash">;
type Hide<Key extends string> = Omit<Row, Key | "salt">;
interface Listed extends Omit<Row, "hash"> {
  name: string;
}
enum Priority {
  /** It can wait. */
  Low,
  Urgent,
}
class Review {
  /** @maximum 5 */
  stars = 1;
}
class Kind extends Review {
  override stars = 3;
}

const row = { name: "Ann", hash: "secret" };

class Desk {
  updates: unknown[] = [];
  @tool() update(name: string, notify?: Settings["notify"]): void {
    this.updates.push(notify);
  }
  @tool() rows(): { first?: Omit<Row, "hash">; all: Public[]; last: Public | null } {
    return { first: row, all: [row], last: row };
  }
  @tool() others(): [Hide<"hash">, Listed, Omit<Row, "hash"> & { name: string }] {
    return [row, row, row];
  }
  @llm() async help(): Promise<string> {}
  @llm() async count(): Promise<Record<Priority, number>> {}
  @llm() async rate(): Promise<Kind> {}
}

test("an optional place that has another property's type does not take its default", async () => {
  const desk = new Desk();
  await replying(desk, call("update", { name: "Bo" }), "Done.").help();
  expect(desk.updates).toEqual([undefined]);
});

test("Omit keeps a key from the model though the type has an index signature", async () => {
  const { view, requests } = watched(new Desk(), [call("rows"), call("others"), "Done."]);
  await view.help();
  const sent = { name: "Ann" };
  expect(toolResults(requests[2])).toEqual([
    JSON.stringify({ first: sent, all: [sent], last: sent }),
    JSON.stringify([sent, sent, sent]),
  ]);
});

test("through Omit, a field is sent in the type that toJSON gives it", async () => {
  class Order {
    total = 500;
    note = "secret";
    toJSON() {
      return { total: `$${this.total / 100}`, note: this.note };
    }
  }
  class Till {
    @llm() async describe(order: Omit<Order, "note">): Promise<string> {}
  }
  const { view, requests } = watched(new Till(), ["Cheap."]);
  await view.describe(new Order());
  expect(requests[0].messages[0].content).toBe('{"order":{"total":"$5"}}');
  const examples = [{ method: "describe", args: { order: { total: 500 } }, result: "Cheap." }];
  expect(FewShot.from(new Till(), { version: 1, examples }).size).toBe(1);
});

test("the members of a numeric enum are named where they are keys", async () => {
  const { view, requests } = watched(new Desk(), [{ result: { 0: 1, 1: 2 } }]);
  await view.count();
  expect(requests[0].result!.properties).toMatchObject({
    0: { description: "Low. It can wait." },
    1: { description: "Urgent" },
  });
});

test("a field that is overridden without a comment keeps its constraints", async () => {
  expect(await pathsOf(replying(new Desk(), { result: { stars: 9 } }).rate())).toEqual(["stars"]);
});

test("an alias's tags hold for the keys that a model writes, and not for the program's own", async () => {
  /** @pattern ^[A-Z]{2}$ */
  type Country = string;
  class Atlas {
    @llm() async copy(totals: Record<Country, number>): Promise<Record<Country, number>> {}
  }
  expect(await pathsOf(replying(new Atlas(), { result: { world: 1 } }).copy({ world: 1 }))).toHaveLength(1);
});
