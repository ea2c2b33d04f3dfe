import type { ModelRequest } from "llmethod";
import { scripted } from "llmethod/testing";

export type Made = [name: string, args?: object];

export const resultsIn = ({ messages }: ModelRequest) =>
  messages.flatMap((message) => (message.role === "tool" ? message.content : []));

/** A model that makes these calls one after another, then answers with their results. It keeps no state. */
export const calling = (...calls: Made[]) =>
  scripted((request) => {
    const results = resultsIn(request);
    const [name, args] = calls[results.length] ?? [];
    if (name) return { calls: [{ name, args }] };
    return request.result ? { result: { result: results, message: "" } } : results.join("|") || "Done.";
  });
