export type { RedisConnection } from "./connection";
export { fileStore } from "./file";
export { memoryStore, type MemoryStoreOptions } from "./memory";
export { redisStore } from "./redis";
export type { Store } from "./store";
