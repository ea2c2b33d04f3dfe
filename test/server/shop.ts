import {
  human,
  llm,
  Media,
  tool,
  ToolError,
  type Model,
  type ModelRequest,
  type ToolContext,
} from "llmethod";
import { chatHandler, type ChatHandlerOptions } from "llmethod/server";
import { scripted, type Responder, type Scripted } from "llmethod/testing";

export class Shop {
  readonly refunds: string[] = [];
  /** A refund waits for this once it has been made. */
  gate: Promise<unknown> | undefined;

  @tool({ confirm: true })
  async refund(order: number, { inject }: ToolContext<{ user: string }>): Promise<string> {
    this.refunds.push(`${inject.user} ${order}`);
    await this.gate;
    return "private receipt";
  }

  @tool({ readOnly: true })
  lookUp(query: string, { progress }: ToolContext): string {
    progress({ step: 1 });
    progress({ step: 2 });
    if (query === "nothing") throw new ToolError("private miss");
    return "private record";
  }

  @tool({ readOnly: true, visible: true })
  track(order: number): { days: number } {
    if (order < 0) throw new Error("private crash");
    if (order === 0) throw new ToolError("No such order.");
    return { days: 2 };
  }

  /** Which size? */
  @tool()
  @human()
  async askSize(): Promise<"S" | "M"> {}

  /** Your PIN? */
  @tool()
  @human({ sensitive: true })
  async askPin(): Promise<string> {}

  /** Settle a complaint. */
  @tool()
  @llm({ tools: ["refund"] })
  async complaints(complaint: string): Promise<string> {}

  /** A private prompt. */
  @llm()
  async reply(message: string, files?: Media[]): Promise<string> {}

  /** Plan a delivery. */
  @llm({ tools: [] })
  async plan(message: string): Promise<{ stops: string[]; on: Date }> {}

  /** Answer as it comes. */
  @llm({ tools: [] })
  flow(message: string): AsyncIterable<string> {}
}

export const PNG = Buffer.from("\x89PNG\r\n\x1a\n and so on", "latin1").toString("base64");

/** Waits between the two halves of a reply, at a `|`, until `release` is called. */
export function halting(script: (Scripted | Responder)[]) {
  const inner = scripted(script);
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  const model: Model = {
    id: "halting",
    async reply(request) {
      const reply = await inner.reply({ ...request, onDelta: undefined });
      const [first, second] = reply.message.content.split("|");
      if (reply.thought) request.onDelta?.({ type: "thought", text: reply.thought });
      request.onDelta?.({ type: "text", text: first });
      if (second === undefined) return reply;
      await released;
      request.onDelta?.({ type: "text", text: second });
      return { ...reply, message: { ...reply.message, content: first + second } };
    },
  };
  return { model, release, requests: inner.requests };
}

export type Settings = Partial<ChatHandlerOptions> & { method?: keyof Shop; options?: object };

/** A shop, and the means to serve it. The header `x-user` names the user. */
export function shopWith(script: (Scripted | Responder)[]) {
  const shop = new Shop();
  const { model, ...rest } = halting(script);
  const errors: unknown[] = [];
  const serve = ({ method = "reply", options, ...settings }: Settings) =>
    chatHandler(shop, method, {
      session(request) {
        const user = request.headers.get("x-user");
        return user ? { user, options: { model, inject: { user }, ...options } } : undefined;
      },
      onError: (error) => errors.push(error),
      ...settings,
    });
  return { shop, errors, serve, ...rest };
}

/** What the model was sent, a line for each message. */
export const heard = ({ messages }: ModelRequest) =>
  messages.map((each) => (each.role === "assistant" && each.calls?.[0].name) || each.content);
