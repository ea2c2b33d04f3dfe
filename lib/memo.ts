import type { Message } from "./models/model";

/** Computes once for each object, and forgets the value with the object. */
export function memo<K extends object, V>(compute: (key: K) => V): (key: K) => V {
  const values = new WeakMap<K, V>();
  return (key) => {
    let value = values.get(key);
    if (value === undefined && !values.has(key)) values.set(key, (value = compute(key)));
    return value as V;
  };
}

/** As `memo`, but it notices new content: the messages of a user's own `context` may be edited between calls. */
export function memoMessage<V>(compute: (message: Message) => V): (message: Message) => V {
  const entries = new WeakMap<Message, { content: string; value: V }>();
  return (message) => {
    const { content } = message;
    let entry = entries.get(message);
    if (entry?.content !== content) entries.set(message, (entry = { content, value: compute(message) }));
    return entry.value;
  };
}
