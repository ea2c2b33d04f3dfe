// The parts of a request, in the form in which a recording stores and compares them.
import type { Message, ModelRequest } from "../../index";
import { canonical, copyJson, digest, memo, memoMessage } from "../../internal";
import type { Settings } from "./format";
import { hideInMessage, withoutNumbers } from "./secrets";

/** Without a provider's private data, which only that provider needs, or the bytes of attachments. */
export function storedMessage<M extends Message>(message: M): M {
  if (message.role === "assistant") return { ...message, opaque: undefined };
  const media = message.media?.map((each) =>
    "data" in each ? { ...each, data: digest(each.data) } : { ...each, url: digest(each.url) },
  );
  return { ...message, media };
}

export function storedSettings(request: ModelRequest): Settings {
  const { system, tools, toolChoice, result, temperature, maxTokens, reasoning, providerOptions } = request;
  return copyJson({
    system,
    tools: tools.length > 0 ? tools : undefined,
    toolChoice,
    result,
    temperature,
    maxTokens,
    reasoning,
    providerOptions: providerOptions && digest(JSON.stringify(providerOptions)),
  });
}

/** What tells one message from another. Ids do not: a model makes them up afresh for each conversation. */
export function comparable(message: Message): object {
  const { role, content } = message;
  if (role === "user") return { role, content, media: message.media };
  if (role === "tool")
    return { role, content, media: message.media, name: message.name, isError: message.isError };
  return { role, content, calls: message.calls?.map(({ name, arguments: args }) => [name, args]) };
}

/** The same for equal messages, even if a formatter has sorted the file's keys. */
export const keyOf = memo((message: Message): string =>
  digest(withoutNumbers(canonical(comparable(message)))),
);

/** A message as it was sent, and with the secrets hidden. The two are equal if it holds none. */
export interface Forms {
  sent: Message;
  hidden: Message;
}

const formsBySecrets = memoMessage((_message): Map<string, Forms> => new Map());

/** Every request of a run repeats its earlier messages, so the work is done once for each. */
export function formsOf(message: Message, secrets: readonly string[] = []): Forms {
  const [known, key] = [formsBySecrets(message), secrets.join("\0")];
  if (!known.has(key)) {
    const sent = storedMessage(message);
    known.set(key, { sent, hidden: secrets.length > 0 ? hideInMessage(sent, secrets) : sent });
  }
  return known.get(key)!;
}
