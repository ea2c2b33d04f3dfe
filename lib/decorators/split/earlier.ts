import { withoutOpaque } from "../../middleware/opaque";
import { sum, tokensOfMessage } from "../../middleware/size";
import type { Message } from "../../models/model";
import type { Middleware } from "../../run/middleware";

/** The newest whole turns of a conversation that fit in `tokens`. One that is too long by itself is passed over. */
export function turnsWithin(messages: readonly Message[], tokens: number): Message[] {
  const turns: Message[][] = [];
  for (let end = messages.length, start = end - 1; start >= 0; start--) {
    if (messages[start]!.role !== "user") continue;
    const turn = messages.slice(start, end);
    const size = sum(turn, tokensOfMessage);
    end = start;
    if (size > tokens) continue;
    turns.push(turn);
    tokens -= size;
  }
  return turns.reverse().flat().map(withoutOpaque);
}

/** Has a part begin with those messages. */
export function beginningWith(earlier: readonly Message[]): Middleware {
  return {
    run(args, next, part) {
      part.conversation.earlier = earlier;
      return next(args);
    },
  };
}
