import { memo } from "../memo";
import type { AssistantMessage, Message } from "../models/model";

const stripped = memo(({ opaque, ...rest }: AssistantMessage) => rest);

/** A message without its provider's private data. It is always the same object, so its serialised form is reused. */
export function withoutOpaque<T extends Message>(message: T): T {
  return "opaque" in message ? (stripped(message as AssistantMessage) as T) : message;
}
