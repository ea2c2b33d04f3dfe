import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileStore } from "llmethod/store";
import { storeContract } from "./contract";

const root = fs.mkdtempSync(path.join(os.tmpdir(), "llmethod-store-"));
afterAll(() => fs.rmSync(root, { recursive: true }));
const newFolder = () => path.join(fs.mkdtempSync(path.join(root, "test-")), "store");
const filesIn = (dir: string) =>
  fs.readdirSync(dir, { recursive: true, encoding: "utf8" }).map((name) => path.join(dir, name));

function child(dir: string, body: string) {
  const code = `const store = require("llmethod/store").fileStore(${JSON.stringify(dir)}); (async () => { ${body} })()`;
  return spawn(process.execPath, ["-e", code], { stdio: ["ignore", "pipe", "inherit"] });
}

storeContract(() => fileStore(path.join(root, "shared")));

test.each([
  { damage: "half a line", ending: ".jsonl", bytes: 3, kept: ["a", "b"] },
  { damage: "half an index record", ending: ".index", bytes: 5, kept: ["a", "b"] },
  { damage: "an index record cut short", ending: ".index", bytes: -5, kept: ["a"] },
  { damage: "a record whose line was cut short", ending: ".jsonl", bytes: -2, kept: ["a"] },
])("$damage is never read, and spoils no later entry", async ({ ending, bytes, kept }) => {
  const dir = newFolder();
  const store = fileStore(dir);
  await store.append("log", "a");
  await store.append("log", "b");
  const file = filesIn(dir).find((name) => name.endsWith(ending))!;
  fs.truncateSync(file, fs.statSync(file).size + bytes);
  expect(await store.read("log")).toEqual(kept);
  await store.append("log", "later");
  expect(await store.read("log")).toEqual([...kept, "later"]);
});

test("processes that share a claim and a log lose no update", async () => {
  const dir = newFolder();
  const body = `
    for (let turn = 0; turn < 25; turn++) {
      await store.append("log", String(process.pid));
      while (!(await store.claim("counter lock", String(process.pid), 60000))) await new Promise((go) => setTimeout(go, 1));
      await store.set("counter", String(Number((await store.get("counter")) ?? 0) + 1));
      await store.claim("counter lock", String(process.pid), 0);
    }`;
  await Promise.all([1, 2, 3].map(() => once(child(dir, body), "exit")));
  expect(await fileStore(dir).get("counter")).toBe("75");
  expect(await fileStore(dir).read("log")).toHaveLength(75);
});

test("a process killed while it appends leaves whole entries, and its claim is free at once", async () => {
  const dir = newFolder();
  const store = fileStore(dir);
  const writer = child(
    dir,
    `await store.claim("job", "child", 600000);
    for (let n = 0; ; n++) { await store.append("log", n + " ".repeat(2000)); if (n === 5) console.log("busy"); }`,
  );
  await once(writer.stdout, "data");
  const whileAlive = await store.claim("job", "parent", 60_000);
  writer.kill("SIGKILL");
  await once(writer, "exit");
  expect([whileAlive, await store.claim("job", "parent", 60_000)]).toEqual([false, true]);
  await store.append("log", "last");
  const entries = await store.read("log");
  expect(entries.pop()).toBe("last");
  expect(entries).toEqual(entries.map((_, n) => n + " ".repeat(2000)));
});

test("only the owner may read the store's files", async () => {
  const dir = newFolder();
  const store = fileStore(dir);
  await Promise.all([store.set("a", "x"), store.append("b", "x"), store.claim("c", "ann", 60_000)]);
  expect([dir, ...filesIn(dir)].filter((file) => fs.statSync(file).mode & 0o077)).toEqual([]);
});

test("the files of an expired key are removed, and those of a live one stay", async () => {
  const dir = newFolder();
  await fileStore(dir).append("expired", "x", 0);
  expect(filesIn(dir).filter((file) => /\.(jsonl|index)$/.test(file))).toEqual([]);
  await fileStore(dir).set("live", "x", 60_000);
  expect(await fileStore(dir).get("live")).toBe("x");
});

test("a write resolves only once the disk has it, and writes that come together share the wait", async () => {
  const store = fileStore(newFolder());
  const fsync = fs.fsync;
  const order: string[] = [];
  const spy = jest
    .spyOn(fs, "fsync")
    .mockImplementation(((file: number, done: () => void) =>
      fsync(file, () => (order.push("synced"), done()))) as typeof fs.fsync);
  try {
    await store.set("value", "a").then(() => order.push("set"));
    expect(order.splice(0)).toEqual(["synced", "synced", "set"]);
    await Promise.all(
      Array.from({ length: 50 }, (_, n) => store.append("log", String(n)).then(() => order.push("appended"))),
    );
  } finally {
    spy.mockRestore();
  }
  expect([order[0], order.at(-1)]).toEqual(["synced", "appended"]);
  expect(order.filter((step) => step === "synced").length).toBeLessThan(10);
});

test("many writes at once hold only a few files open", async () => {
  const store = fileStore(newFolder());
  let [open, most] = [0, 0];
  const spy = jest.spyOn(fs, "fsync").mockImplementation((_, done) => {
    most = Math.max(most, ++open);
    setImmediate(() => (open--, done(null)));
  });
  await Promise.all(Array.from({ length: 100 }, (_, n) => store.set(`key ${n}`, "x"))).finally(() =>
    spy.mockRestore(),
  );
  expect(most).toBe(16);
});

test("a folder of a later layout is refused", async () => {
  const dir = newFolder();
  await fileStore(dir).set("a", "x");
  fs.writeFileSync(path.join(dir, "llmethod-store.json"), '{"version":2}');
  await expect(fileStore(dir).get("a")).rejects.toThrow("has version 2");
});

test("a path that is a file is refused with its name", async () => {
  await expect(fileStore(__filename).set("a", "x")).rejects.toThrow(`the store in ${__filename} failed`);
});
