import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { Redis as Client } from "ioredis";
import { redisStore } from "llmethod/store";
import { storeContract } from "../store/contract";
import { Redis } from "./redis";

const redis = new Redis();
beforeAll(() => redis.start("always"));
afterAll(() => redis.remove());

storeContract(() => redisStore(redis.url));

test("a URL, options and a client reach the same data", async () => {
  const client = new Client(redis.url);
  await redisStore(client).append("shared", "client");
  client.disconnect();
  await redisStore({ host: "127.0.0.1", port: Number(new URL(redis.url).port) }).append("shared", "options");
  expect(await redisStore(redis.url).read("shared")).toEqual(["client", "options"]);
});

test("a program ends by itself once its commands are done", async () => {
  const code = `const store = require("llmethod/store").redisStore("${redis.url}");
    store.set("ends", "yes").then(() => store.get("ends")).then(console.log)`;
  expect((await promisify(execFile)(process.execPath, ["-e", code])).stdout).toBe("yes\n");
});

test("a restart of Redis is waited out, but a Redis that was never reached is an error", async () => {
  const store = redisStore(redis.url);
  await store.append("restart", "before");
  await redis.kill();
  const appended = store.append("restart", "during");
  const late = redisStore(redis.url);
  await expect(late.get("a")).rejects.toThrow(/cannot reach Redis \(connect ECONNREFUSED/);
  await redis.start("always");
  await appended;
  expect(await late.read("restart")).toEqual(["before", "during"]);
});
