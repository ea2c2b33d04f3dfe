import type { Delta, ModelRequest } from "../../models/model";

/** Prose that is at least this long is part of the answer, even if the model then searches again. */
export const MAX_NARRATION_CHARS = 300;
const BREAK = "\n\n";

/**
 * Sorts the text that the model wrote before it used a hosted tool. A remark such as "I will look that up" is a
 * thought, and so is anything before an answer in JSON. Text that cites a page reports a finding, however short it is.
 */
export function beforeHostedCall(
  text: string,
  { result }: Pick<ModelRequest, "result">,
  cites: boolean,
): { content: string; thought: string } {
  const isNarration = result !== undefined || (!cites && text.length < MAX_NARRATION_CHARS);
  return isNarration ? { content: "", thought: text } : { content: text + BREAK, thought: "" };
}

/**
 * The same for a stream. Where a hosted tool is on offer, prose is held until it is known to be part of the
 * answer. JSON is passed on at once, and withdrawn if it proves to be narration.
 */
export function narrated(
  listener: (delta: Delta) => void,
  request: ModelRequest,
): { onDelta(delta: Delta): void; onHostedCall(): void; onCitation(): void; flush(): void } {
  const { result, tools, providerOptions = {} } = request;
  const offered =
    tools.some((tool) => tool.hosted) || Object.values(providerOptions).some((own) => own?.tools);
  const holds = offered && !result;
  /** Both are of the text since the last hosted call. */
  let [held, passed] = ["", false];
  const flush = (): void => {
    const text = held;
    held = "";
    passed ||= text !== "";
    if (text) listener({ type: "text", text });
  };
  return {
    flush,
    onCitation: flush,
    onDelta(delta) {
      if (delta.type !== "text") return listener(delta);
      held += delta.text;
      if (!holds || passed || held.length >= MAX_NARRATION_CHARS) flush();
    },
    onHostedCall() {
      if (held) listener({ type: "thought", text: held });
      if (passed) listener(result ? { type: "restart" } : { type: "text", text: BREAK });
      [held, passed] = ["", false];
    },
  };
}
