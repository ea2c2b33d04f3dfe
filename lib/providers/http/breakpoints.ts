import type { ModelRequest } from "../../models/model";

/**
 * The indexes of the messages after which the provider should cache the prompt, the most useful first. There are
 * at most three, since vendors allow four and the system prompt takes one. Writing to the cache costs more than
 * plain input, so only what a later request is likely to repeat is marked.
 *
 * @param inputOnly The API cannot mark an assistant's message, and reads its cache only where a request is marked.
 */
export function breakpoints(
  { messages, stablePrefix = 0, tools }: ModelRequest,
  inputOnly: boolean,
): number[] {
  /** The last message of the request that the assistant answered last, before `end`. */
  const inputBefore = (end: number): number => {
    let index = end - 1;
    while (index >= 0 && messages[index]!.role !== "assistant") index--;
    while (index >= 0 && messages[index]!.role === "assistant") index--;
    return index;
  };
  const last = messages.length - 1;
  const endsWithOutput = messages[stablePrefix - 1]?.role === "assistant";
  const prefix = inputOnly && endsWithOutput ? inputBefore(stablePrefix) : stablePrefix - 1;
  // With tools on offer, the next request is likely to repeat all of this one. It pays from about one in four.
  if (tools.some((tool) => !tool.hosted) || messages[last]?.role === "tool") {
    return present([last, prefix, Math.max(prefix, inputBefore(last))]);
  }
  // In a chat, the turn before this one cached a prefix that was one turn shorter.
  return present([prefix, inputOnly ? inputBefore(prefix) : -1]);
}

function present(indexes: number[]): number[] {
  return indexes.filter((index, at) => index >= 0 && indexes.indexOf(index) === at);
}
