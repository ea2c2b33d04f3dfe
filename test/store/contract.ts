import { setTimeout as sleep } from "node:timers/promises";
import type { Store } from "llmethod/store";

const TEXTS = [
  "",
  "a",
  "A",
  "../up",
  "a/b\\c",
  "line\nbreak\r\n",
  "\0",
  '"',
  "😀",
  "\ud83d",
  "\ud83e",
  "x".repeat(70_000),
];

/** What every store must do. `open` gives a new handle on the same data each time. */
export function storeContract(open: () => Store) {
  let store: Store;
  let count = 0;
  let key: string;
  beforeEach(() => {
    store = open();
    key = `key ${count++}`;
  });

  test("a value is kept until it is replaced or deleted", async () => {
    expect(await store.get(key)).toBeUndefined();
    await store.set(key, "first");
    await store.set(key, "second");
    expect(await open().get(key)).toBe("second");
    await store.delete(key);
    await store.delete(key);
    expect(await store.get(key)).toBeUndefined();
  });

  test("any text serves as a key, a value or an entry", async () => {
    for (const text of TEXTS) {
      await store.set(text, text);
      await store.append(key, text);
    }
    expect(await Promise.all(TEXTS.map((text) => store.get(text)))).toEqual(TEXTS);
    expect(await store.read(key)).toEqual(TEXTS);
  });

  test("a log is read from any index, in the order of the calls to append", async () => {
    await Promise.all(["a", "b", "b", "d"].map((entry) => store.append(key, entry)));
    expect(await open().read(key)).toEqual(["a", "b", "b", "d"]);
    expect(await store.read(key, 2)).toEqual(["b", "d"]);
    expect(await store.read(key, 1, 2)).toEqual(["b", "b"]);
    expect(await store.read(key, 3, 10)).toEqual(["d"]);
    expect(await store.read(key, 0, 0)).toEqual([]);
    expect(await store.read(key, 4)).toEqual([]);
  });

  test("a deleted log is empty, and starts again", async () => {
    await store.append(key, "old");
    await store.delete(key);
    expect(await store.read(key)).toEqual([]);
    await store.append(key, "new");
    expect(await store.read(key)).toEqual(["new"]);
  });

  test("values, logs and claims expire", async () => {
    await store.set(`${key} value`, "old", 1);
    await store.append(`${key} log`, "old", 1);
    await store.claim(key, "ann", 1);
    await sleep(10);
    expect(await store.get(`${key} value`)).toBeUndefined();
    expect(await store.read(`${key} log`)).toEqual([]);
    await store.append(`${key} log`, "new");
    expect(await store.read(`${key} log`)).toEqual(["new"]);
    expect(await store.claim(key, "bob", 60_000)).toBe(true);
  });

  test("the last write decides when a log expires", async () => {
    await store.append(key, "a", Infinity);
    await store.append(key, "b", 60_000.5);
    expect(await store.read(key)).toEqual(["a", "b"]);
    await store.append(key, "c", 0);
    expect(await store.read(key)).toEqual([]);
  });

  test("one of many owners wins a claim", async () => {
    const won = await Promise.all(["a", "b", "c", "d"].map((owner) => open().claim(key, owner, 60_000)));
    expect(won.filter(Boolean)).toHaveLength(1);
  });

  test("only its owner renews or releases a claim", async () => {
    await store.claim(key, "ann", 60_000);
    expect(await store.claim(key, "ann", 90_000)).toBe(true);
    expect(await store.claim(key, "bob", 0)).toBe(false);
    expect(await store.claim(key, "bob", 60_000)).toBe(false);
    expect(await store.claim(key, "ann", 0)).toBe(true);
    expect(await store.claim(key, "bob", 60_000)).toBe(true);
  });

  test("a lifetime or an index that makes no sense is refused, and changes nothing", async () => {
    await store.append(key, "kept");
    await expect(store.append(key, "lost", NaN)).rejects.toThrow('"ttlMs" must be 0 or more');
    await expect(store.read(key, -1)).rejects.toThrow("must be whole numbers");
    expect(await store.read(key)).toEqual(["kept"]);
  });
}
