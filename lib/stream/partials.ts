import type { Controls } from "../run/context";
import type { PartialReader } from "../schema/codec/codec";
import { isSame } from "../schema/codec/unions";
import { partialReader } from "../schema/reply/partial";
import { Channel } from "./channel";

/** Snapshots of the value as it grows. Only the newest is made, when the reader asks for one. */
export function partials({ sinks }: Controls, outcome: Promise<unknown>): Channel<unknown> {
  let reader: PartialReader | undefined;
  let last: { value: unknown } | undefined;
  const channel: Channel<unknown> = new Channel(() => {
    const snapshot = reader?.snapshot();
    if (snapshot) channel.push((last = snapshot).value);
  });
  sinks.push({
    committed: false,
    begin: ({ outline }, options) => (reader = partialReader(outline, options)),
    text(text) {
      reader?.push(text);
      channel.wake();
    },
  });
  channel.endWith(outcome, (value) => {
    reader = undefined;
    if (!last || !isSame(last.value, value)) channel.push(value);
  });
  return channel;
}
