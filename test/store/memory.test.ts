import { setTimeout as sleep } from "node:timers/promises";
import { memoryStore } from "llmethod/store";
import { storeContract } from "./contract";

const shared = memoryStore();
storeContract(() => shared);

test("past maxKeys, the key written longest ago is forgotten", async () => {
  const store = memoryStore({ maxKeys: 2 });
  await store.append("log", "a");
  await store.set("old", "b");
  await store.append("log", "c");
  await store.set("new", "d");
  expect([await store.read("log"), await store.get("old"), await store.get("new")]).toEqual([
    ["a", "c"],
    undefined,
    "d",
  ]);
});

test("the limits forget values, but never a live claim", async () => {
  const store = memoryStore({ ttlMs: 1, maxKeys: 1 });
  for (const key of ["a", "b", "c"]) await store.claim(key, "ann", 60_000);
  await store.set("value", "x", 60_000);
  await sleep(10);
  expect(await store.get("value")).toBeUndefined();
  expect(await store.claim("a", "bob", 60_000)).toBe(false);
});
