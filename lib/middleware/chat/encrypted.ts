// A turn that holds a sensitive answer is stored twice over: encrypted, and with the answer hidden. A process that
// cannot decrypt it carries on from the second copy, so a lost secret costs the chat only that answer.
import { memo } from "../../models/memo";
import type { Message } from "../../models/model";
import { withoutOpaque } from "../opaque";
import { encrypt, tryDecrypt } from "../../store/encryption";
import { HIDDEN, Secrets } from "../secrets";
import type { StoredTurn } from "./stored";

export const encryptTurn = memo((turn: StoredTurn): StoredTurn => {
  const { messages, secrets, basis, ...rest } = turn;
  if (!secrets) return turn;
  const known = new Secrets();
  known.add(secrets);
  const hideIn = (message: Message): Message => {
    if (message.role === "tool" && rest.secretTools?.includes(message.name))
      return { ...message, content: HIDDEN, media: undefined };
    const content = known.redact(message.content);
    if (message.role !== "assistant") return { ...message, content };
    // Arguments must stay valid JSON.
    const calls = message.calls?.map((call) =>
      known.redact(call.arguments) === call.arguments ? call : { ...call, arguments: "{}" },
    );
    return { ...withoutOpaque(message), content, calls };
  };
  const encrypted = encrypt(JSON.stringify({ messages, secrets, basis }));
  return { ...rest, messages: messages.map(hideIn), encrypted };
});

export function decryptTurn(stored: StoredTurn): StoredTurn {
  if (!stored.encrypted) return stored;
  const { encrypted, ...rest } = stored;
  const json = tryDecrypt(encrypted);
  return json === undefined ? stored : { ...rest, ...(JSON.parse(json) as Partial<StoredTurn>) };
}
