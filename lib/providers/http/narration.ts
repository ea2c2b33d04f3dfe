import type { Delta, ModelRequest } from "../../models/model";

/**
 * For a stream in which the model may use a hosted tool. Only that use shows that the text before it was
 * narration. It is then withdrawn if the answer is JSON, and set apart by a blank line if the answer is prose.
 */
export function narrated(
  listener: (delta: Delta) => void,
  { result }: Pick<ModelRequest, "result">,
): { onDelta(delta: Delta): void; onHostedCall(): void } {
  let spoke = false;
  return {
    onDelta(delta) {
      spoke ||= delta.type === "text";
      listener(delta);
    },
    onHostedCall() {
      if (spoke) listener(result ? { type: "restart" } : { type: "text", text: "\n\n" });
      spoke = false;
    },
  };
}
