import { membersOf, refuse, type RedisConnection } from "../internal";

export interface QueueOptions {
  /** A `redis://` URL, ioredis options, or a client that BullMQ takes. */
  connection: RedisConnection;
  /** Producers reach the workers that have the same name here. Default `llmethod`. */
  queue?: string;
}

export function checkInstance(instance: object, place: string): void {
  if (Object(instance) === instance && [...membersOf(instance).values()].some(({ llm }) => llm)) return;
  refuse(place, "this has no @llm methods. Pass an instance of a class that has.");
}
