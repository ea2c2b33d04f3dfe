import { withOptions, type Options, type Store } from "../index";
import {
  checkCounts,
  checkOptions,
  checkSettings,
  configured,
  memoryStore,
  OPTIONS,
  refuse,
} from "../internal";
import { ChatRequest, type ServerProcess, type Streamed } from "./chat-request";
import { chatMethod } from "./method";
import { agUi } from "./protocols/ag-ui";
import { aiSdk } from "./protocols/ai-sdk";
import { badRequest, checkLimits, DEFAULT_LIMITS, HttpError, idOf, readBody, type Limits } from "./request";
import { LiveReply } from "./reply";
import { watched } from "./store-errors";
import { PRIVATE, streamReply } from "./stream";
import { Thread } from "./thread";

export interface Session {
  /** The id under which this user's chats are kept. Without one, the request gets a 401. */
  user: string | number | null | undefined;
  /** The options of this user's runs, such as `inject`, `system` or `apiKey`. */
  options?: Omit<Options, "chat">;
}

type MaybeSession = Session | null | undefined;

export interface ChatHandlerOptions extends Partial<Limits> {
  /** Default `ai-sdk`, which `useChat` speaks. */
  protocol?: "ai-sdk" | "ag-ui";
  /** Says whose request this is. It must not read the body. */
  session(request: Request): MaybeSession | Promise<MaybeSession>;
  /** Default: the `store` option of the method, or else this handler's memory. */
  store?: Store;
  /** Sends the model's reasoning too, which may quote prompts and tool results. Default false. */
  reasoning?: boolean;
  /** Gets each failure, of which the client learns only the code. Default `console.error`. */
  onError?(error: unknown): void;
  /** On a serverless host, the function that lets work go on after the response has closed. */
  waitUntil?(work: Promise<void>): void;
}

const PROTOCOLS = { "ai-sdk": aiSdk, "ag-ui": agUi };
const SETTINGS = ["protocol", "session", "store", "reasoning", "onError", "waitUntil"];
/** A chat has two keys, so this is about 10,000 chats. */
const IN_MEMORY = { ttlMs: 24 * 60 * 60_000, maxKeys: 20_000 };

const plain = (status: number, text: string): Response =>
  new Response(text, { status, headers: { "content-type": "text/plain; charset=utf-8", ...PRIVATE } });

/** The handler is mounted anywhere, so it reads the end of the path: `ID/messages` or `ID/stream`. */
function routeOf({ method, url }: Request): { chatId: string; resource: string } {
  if (method !== "GET" && method !== "DELETE") throw new HttpError(405, "Use GET, POST or DELETE.");
  const [, id, resource] = /\/([^/]+)\/(messages|stream)\/?$/.exec(new URL(url).pathname) ?? [];
  if (!id || !resource) throw new HttpError(404, "The path must end in /ID/messages or /ID/stream.");
  try {
    return { chatId: idOf(decodeURIComponent(id), "The chat's id"), resource };
  } catch (error) {
    if (error instanceof HttpError) throw error;
    return badRequest("The path is not well encoded.");
  }
}

function userOf(session: MaybeSession): string {
  const user = session?.user ?? "";
  if (user === "") throw new HttpError(401, "Sign in first.");
  // As text, every object would be the same user.
  if (typeof user !== "string" && !Number.isFinite(user))
    refuse("chatHandler", 'the "user" of a session must be an id: a string or a number.');
  return String(user);
}

/** An option beside `user` passes the type check. Ignoring an `apiKey` there would bill the operator. */
function optionsIn(session: Session): Session["options"] {
  const misplaced = Object.keys(session).find((key) => Object.hasOwn(OPTIONS, key));
  if (misplaced) refuse("chatHandler", `a session's "${misplaced}" belongs in its "options".`);
  return session.options;
}

/** Serves an `@llm` method as a chat. The server keeps each chat, under its user and its id. */
export function chatHandler<T extends object>(
  instance: T,
  method: keyof T & string,
  options: ChatHandlerOptions,
): (request: Request) => Promise<Response> {
  checkSettings("chatHandler", options, [...SETTINGS, ...Object.keys(DEFAULT_LIMITS)]);
  const { protocol: name = "ai-sdk", reasoning = false, waitUntil = () => {} } = options;
  if (typeof options.session !== "function")
    refuse("chatHandler", '"session" is required: a function from a request to { user }, or to undefined.');
  if (!Object.hasOwn(PROTOCOLS, name)) refuse("chatHandler", '"protocol" must be "ai-sdk" or "ag-ui".');
  checkOptions({ store: options.store }, "chatHandler");
  const limits = { ...DEFAULT_LIMITS };
  for (const key of Object.keys(limits) as (keyof Limits)[]) limits[key] = options[key] ?? limits[key];
  checkCounts("chatHandler", limits);
  const protocol = PROTOCOLS[name];
  const { layers, check, call } = chatMethod(instance, method);
  const memory = memoryStore(IN_MEMORY);

  function report(error: unknown): void {
    // The writer of a reply must get to its end, whatever the user's function does.
    void (async () => (options.onError ?? console.error)(error))().catch(console.error);
  }
  const server: ServerProcess = {
    writers: new Map(),
    waitUntil: (work) => void (async () => waitUntil(work))().catch(report),
  };

  async function serve(request: Request): Promise<Response> {
    const session = await options.session(request);
    const user = userOf(session);
    const given = optionsIn(session!);
    const target = given ? withOptions(instance, given) : instance;
    const store = [...configured(), ...layers, options, given].findLast((layer) => layer?.store)?.store;
    const body = request.method === "POST" ? await readBody(request, limits.maxBodyBytes) : undefined;
    const command = body && protocol.read(body);
    const { chatId, resource } = command ? { ...command, resource: "" } : routeOf(request);
    const thread = new Thread(store ? watched(store) : memory, user, chatId);
    const assistant = { target, call, reasoning, report, shared: store !== undefined };
    const chat = new ChatRequest(server, assistant, thread, () => request.signal);
    const stream = ({ live, ...rest }: Streamed): Response =>
      streamReply(protocol, live, { chatId, body: body ?? {}, exchanges: thread.exchanges.slice(), ...rest });

    if (command) {
      checkLimits(command, limits);
      if (command.input) check(command.input);
      const nothing = new LiveReply({ id: "", status: "done", parts: [], resumes: 0 });
      return stream((await chat.send(command)) ?? { live: nothing, seen: 0 });
    }
    if (request.method === "GET" && resource === "messages")
      return Response.json(protocol.messages(await chat.history()), { headers: PRIVATE });
    const streamed = request.method === "GET" ? await chat.join() : await chat.stop(resource === "messages");
    return streamed ? stream(streamed) : new Response(null, { status: 204, headers: PRIVATE });
  }

  return (request) =>
    serve(request).catch((error: unknown) => {
      if (error instanceof HttpError) return plain(error.status, error.message);
      report(error);
      return plain(500, "The server failed.");
    });
}
