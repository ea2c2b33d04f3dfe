import { LlmethodError, messageOf, refuse } from "../errors";

/** A `redis://` URL, ioredis options, or a client. */
export type RedisConnection = string | object;

export function checkConnection(connection: RedisConnection, place: string): void {
  if (
    typeof connection === "string" ? !/^rediss?:\/\//i.test(connection) : Object(connection) !== connection
  ) {
    refuse(place, '"connection" must be a redis:// URL, ioredis options or a client.');
  }
}

export const isClient = (connection: RedisConnection): boolean =>
  typeof connection === "object" && "duplicate" in connection;

/** Leaves out the cause itself: an error from ioredis holds its command, and so a password. */
export function unreachable(error: unknown): LlmethodError {
  const why = messageOf(error) || (error as { code?: string }).code;
  return new LlmethodError(
    "setup",
    `cannot reach Redis (${why}). Check "connection", and that Redis is running.`,
  );
}
