import { Media } from "../index";
import { membersOf, refuse, unwrap, wholeResult, type Layer } from "../internal";
import { dataUrl, HttpError } from "./request";
import type { UserInput } from "./thread";

/** An `@llm` method that takes a message and, if it has a second parameter, the message's attachments. */
interface ChatMethod {
  /** The options of its decorator and of the view that it came on. */
  layers: Layer[];
  /** Refuses a message that the method cannot take. */
  check(input: UserInput): void;
  call(view: object, input: UserInput): Promise<unknown>;
}

export function chatMethod(target: object, name: string): ChatMethod {
  const { instance, layers } = unwrap(Object(target) as object);
  const member = membersOf(instance).get(name);
  if (!member?.llm) refuse("chatHandler", `"${name}" is not an @llm() method of the given instance.`);
  const { parameters, delivery, className } = member.signature;
  const [message, second, ...others] = parameters;
  const takesFiles = second?.schema?.type === "array" && Object(second.schema.items)["x-type"] === "media";
  const unfilled = takesFiles || !second ? others : [second, ...others];
  if (message?.schema?.type !== "string" || unfilled.some(({ optional }) => !optional))
    refuse(
      "chatHandler",
      `${className}.${name} must take (message: string), or (message: string, files: Media[]). Pass anything else through the session's "inject" or "system".`,
    );
  return {
    layers: [member.llm, ...layers],
    check({ files }) {
      if (files.length > 0 && !takesFiles) throw new HttpError(415, "This chat takes no attachments.");
    },
    async call(view, { text, files }) {
      const media = files.map((file) => Media.fromUrl(dataUrl(file)));
      const args = takesFiles && (media.length > 0 || !second.optional) ? [text, media] : [text];
      const outcome = (view as Record<string, (...args: unknown[]) => unknown>)[name]!(...args);
      return wholeResult(outcome, delivery);
    },
  };
}
