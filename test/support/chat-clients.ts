// The real clients of both chat protocols, behind one interface, so that one suite can drive either.
/* eslint-disable @typescript-eslint/no-explicit-any -- the two clients have messages of different shapes */
import { HttpAgent } from "@ag-ui/client";

export type Handler = (request: Request) => Promise<Response>;

export interface Client {
  /** Each settles when the reply has ended or paused. */
  send(text: string, pngs?: string[]): Promise<void>;
  approve(approved: boolean, reason?: string): Promise<void>;
  answer(value: unknown): Promise<void>;
  /** Of the user's messages, counted from 0. */
  edit(index: number, text: string): Promise<void>;
  regenerate(): Promise<void>;
  /** What a page does as it loads: it fetches the history, and joins a reply that is open. */
  load(): Promise<void>;
  /** Closes the connection, and asks the server for nothing. */
  disconnect(): void;
  /** One line for each thing that the client would show. */
  lines(): string[];
  /** The client's own list of messages. */
  messages: any[];
  error: string | undefined;
}

export const API = "http://chat.test/api/chat";

/** `fetch` as a signed-in user, with the handler for a network. All that comes back is added to `wire`. */
export function fetchAs(user: string, handler: Handler, wire: string[] = []): typeof fetch {
  return async (url, init = {}) => {
    const headers = { ...init.headers, "x-user": user };
    const response = await handler(new Request(url, { ...init, headers }));
    const tap = new TransformStream({
      transform(chunk, controller) {
        wire.push(Buffer.from(chunk).toString());
        controller.enqueue(chunk);
      },
    });
    return new Response(response.body?.pipeThrough(tap, { signal: init.signal ?? undefined }), response);
  };
}

const toolLine = (name: string, input: unknown, outcome: string) =>
  `${name}(${JSON.stringify(input)}): ${outcome}`;

function lineOfPart(role: string, part: any): string[] {
  if (part.type === "step-start") return [];
  if (part.type === "text") return [`${role}: ${part.text}`];
  if (part.type === "reasoning") return [`reasoning: ${part.text}`];
  if (part.type === "file") return [`file: ${part.mediaType}`];
  if (part.type === "source-url") return [`source: ${JSON.stringify({ url: part.url, title: part.title })}`];
  if (part.type.startsWith("data-")) return [`${part.type.slice(5)}: ${JSON.stringify(part.data)}`];
  const outcomes: Record<string, string> = {
    "output-available": typeof part.output === "string" ? part.output : JSON.stringify(part.output),
    "output-error": part.errorText,
    "output-denied": "The user denied this call.",
  };
  return [toolLine(part.type.slice(5), part.input, outcomes[part.state] ?? "open")];
}

export async function aiSdkClient(fetch: typeof globalThis.fetch, id: string): Promise<Client> {
  const { AbstractChat, DefaultChatTransport } = await import("ai");
  const state: any = {
    status: "ready",
    messages: [],
    pushMessage: (message: unknown) => (state.messages = [...state.messages, message]),
    popMessage: () => (state.messages = state.messages.slice(0, -1)),
    replaceMessage: (index: number, message: unknown) =>
      (state.messages = state.messages.with(index, state.snapshot(message))),
    snapshot: (value: unknown) => value && JSON.parse(JSON.stringify(value)),
  };
  const chat = new (class extends AbstractChat<any> {})({
    id,
    state,
    transport: new DefaultChatTransport({ api: API, fetch }),
  });
  const parts = (): any[] => chat.messages.flatMap((message) => message.parts);
  return {
    send: (text, pngs = []) =>
      chat.sendMessage({
        text,
        files: pngs.map((data) => ({
          type: "file",
          mediaType: "image/png",
          url: `data:image/png;base64,${data}`,
        })),
      }),
    async approve(approved, reason) {
      for (const { approval } of parts().filter(({ state }) => state === "approval-requested"))
        await chat.addToolApprovalResponse({ id: approval.id, approved, reason });
      await chat.sendMessage();
    },
    async answer(output) {
      const { toolCallId } = parts().find(({ type }) => type === "tool-question");
      await chat.addToolOutput({ tool: "question", toolCallId, output });
      await chat.sendMessage();
    },
    edit: (index, text) =>
      chat.sendMessage({ text, messageId: chat.messages.filter(({ role }) => role === "user")[index].id }),
    regenerate: () => chat.regenerate(),
    async load() {
      chat.messages = (await (await fetch(`${API}/${id}/messages`)).json()) as any[];
      await chat.resumeStream();
    },
    disconnect: () => void chat.stop(),
    lines: () =>
      chat.messages.flatMap(({ role, parts }) => parts.flatMap((part: any) => lineOfPart(role, part))),
    get messages() {
      return chat.messages;
    },
    get error() {
      return chat.error?.message;
    },
  };
}

export async function agUiClient(fetch: typeof globalThis.fetch, threadId: string): Promise<Client> {
  const agent = new HttpAgent({ url: API, threadId, fetch });
  const settle = (entry: object) => agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, ...entry }));
  async function run(entry: object = { status: "cancelled" }) {
    client.error = undefined;
    const onRunErrorEvent = ({ event }: any) => void (client.error = event.message);
    // This keeps the client from logging the failure.
    const onRunFailed = ({ error }: any) => ((client.error = error.message), { stopPropagation: true });
    await agent.runAgent({ resume: settle(entry) as never }, { onRunErrorEvent, onRunFailed } as never);
  }
  function rerun(index: number, text?: string) {
    const message = agent.messages.filter(({ role }) => role === "user").at(index)!;
    const earlier = agent.messages.slice(0, agent.messages.indexOf(message));
    agent.setMessages([...earlier, { ...message, content: text ?? message.content } as never]);
    return run();
  }
  function lineOf(message: any): string[] {
    const { role, content, toolCalls, activityType } = message;
    if (role === "tool") return [];
    if (role === "activity") return [`${activityType}: ${JSON.stringify(content)}`];
    if (Array.isArray(content))
      return [
        ...content.slice(1).map(({ source }) => `file: ${source.mimeType}`),
        `user: ${content[0].text}`,
      ];
    if (!toolCalls) return [`${role}: ${content}`];
    return toolCalls.map(({ id, function: { name, arguments: args } }: any) => {
      const results = agent.messages.filter((each) => each.role === "tool" && each.toolCallId === id);
      return toolLine(name, JSON.parse(args || "{}"), results.map((each) => each.content).join() || "open");
    });
  }
  const client: Client = {
    send(text, pngs = []) {
      const images = pngs.map((value) => ({
        type: "image",
        source: { type: "data", value, mimeType: "image/png" },
      }));
      const content = pngs.length > 0 ? [{ type: "text", text }, ...images] : text;
      agent.addMessage({ id: crypto.randomUUID(), role: "user", content } as never);
      return run();
    },
    approve: (approved, reason) => run({ status: "resolved", payload: { approved, reason } }),
    answer: (payload) => run({ status: "resolved", payload }),
    edit: rerun,
    regenerate: () => rerun(-1),
    load: () => run(),
    disconnect: () => agent.abortRun(),
    lines: () => agent.messages.flatMap(lineOf),
    get messages() {
      return agent.messages;
    },
    error: undefined,
  };
  return client;
}

export const PROTOCOLS = [
  { protocol: "ai-sdk", connect: aiSdkClient },
  { protocol: "ag-ui", connect: agUiClient },
] as const;

/** Resolves once `condition` holds. */
export async function until(condition: () => unknown): Promise<void> {
  while (!(await condition())) await new Promise((resolve) => setTimeout(resolve, 2));
}
