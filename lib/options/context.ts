import { LlmethodError } from "../errors";
import type { Message } from "../models/model";
import type { ActiveRun } from "../run/context";
import type { ContextQuery, Options } from "./options";
import { tenantOf } from "./resolve";

/** The messages that the `context` option stands for in one call. A resumed run has them in its state. */
export async function contextFor(
  run: ActiveRun,
  context: Options["context"],
  call: ContextQuery,
): Promise<readonly Message[]> {
  if (context === undefined || run.liveState.messages.length > 0) return [];
  const messages: unknown =
    "select" in context
      ? await run.callback(() => context.select({ ...call, tenant: tenantOf(run) }))
      : context;
  const fits = (message: Partial<Message> | undefined): boolean =>
    typeof message?.content === "string" && ["user", "assistant", "tool"].includes(message.role ?? "");
  if (Array.isArray(messages) && messages.every(fits)) return messages as Message[];
  throw new LlmethodError(
    "setup",
    '"context" must be a FewShot, or a list of { role: "user" | "assistant" | "tool", content: string }. Instructions go in "system".',
  );
}
