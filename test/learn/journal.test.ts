// Filling a store through calls would take too long, so this uses the journal itself.
import { memoryStore } from "llmethod/store";
import { ExampleJournal } from "../../dist/lib/learn/journal";

test("a store keeps the newest examples in order, across restarts, and deletes the oldest", async () => {
  const store = memoryStore();
  const open = async () => {
    const [journal, calls] = [new ExampleJournal(store, "key"), [] as number[]];
    for await (const entries of journal.read()) calls.push(...entries.map(({ progress }) => progress.calls));
    return { journal, calls };
  };
  for (const [from, to] of [
    [0, 1500],
    [1500, 13_100],
  ]) {
    const { journal } = await open();
    for (let calls = from; calls < to; calls++)
      await journal.write({ text: "", answer: "", audit: false, progress: { calls, evidence: 0 } });
  }
  expect((await open()).calls.join()).toBe(Array.from({ length: 12_100 }, (_, at) => 1000 + at).join());
  expect(await store.read("key:0")).toEqual([]);
});
