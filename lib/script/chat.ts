import { argumentText } from "./arguments";
import type { Chat, Json, State } from "../index";
import { copyJson, loadState, Pause, secretsOf, type ActiveRun, type JsonObject } from "../internal";
import { isTurn } from "./conversation";
import { memoryOf, type Credential, type Memory } from "./session";
import { hasFiles, type SavedWorkspace } from "./workspace";

/** What a script keeps in a `Chat`. */
interface ChatData {
  finished?: boolean;
  /** A turn has held a credential or a sensitive answer. */
  sensitive?: boolean;
  /** A turn that is still open, because a tool that it called is chatting with the user. */
  open?: { state: State; question: string };
  /** The temporary workspace as the last turn left it, unless it was empty. */
  workspace?: SavedWorkspace;
}

interface Live {
  credentials: Map<string, Promise<Credential>>;
}

const live = new WeakMap<Chat, Live>();

/** What the turns of one chat share in this process. */
export function liveOf(chat: Chat): Live {
  return live.get(chat) ?? live.set(chat, { credentials: new Map() }).get(chat)!;
}

export function dataOf(chat: Chat | undefined): ChatData {
  return (chat?.data ?? {}) as ChatData;
}

export function chatGoesOn({ isChat, finished }: Memory): boolean {
  return isChat === true && finished === undefined;
}

/** Whether the script's last turn ended the conversation, with `sys.chat.finish` or by not being a chat. */
export function chatFinished(chat: Chat): boolean {
  return dataOf(chat).finished === true;
}

/**
 * Runs one turn. When a called chat tool waits for the user, its reply is the turn's result and the paused
 * run is kept in the chat. The next turn takes that run up, with its input as the user's message.
 */
export async function takeTurn(
  run: ActiveRun,
  chat: Chat,
  input: string,
  work: (input: string) => Promise<string>,
): Promise<string> {
  const keep = (data: ChatData): void => {
    const sensitive = dataOf(chat).sensitive || secretsOf(run).any;
    chat.data = copyJson({ ...data, sensitive }) as unknown as Json;
  };
  try {
    const { open } = dataOf(chat);
    if (open && !run.resumed) takeUp(run, open, input);
    const reply = await work(
      open ? argumentText((run.liveState.args.json as JsonObject).input as string | object) : input,
    );
    const memory = memoryOf(run);
    keep({
      finished: !chatGoesOn(memory),
      workspace: hasFiles(memory.workspace) ? memory.workspace : undefined,
    });
    return reply;
  } catch (error) {
    const [first] =
      error instanceof Pause && error.pending.every(({ id }) => isTurn(id)) ? error.pending : [];
    if (first?.type !== "prompt") throw error;
    keep({ open: { state: run.liveState, question: first.id } });
    return first.message;
  }
}

function takeUp(
  { liveState: state, shared }: ActiveRun,
  open: NonNullable<ChatData["open"]>,
  input: string,
): void {
  // Every id begins with that of the run, and this is another run.
  const moved = JSON.parse(JSON.stringify(open).replaceAll(open.state.id, state.id)) as typeof open;
  const { messages, start, slots, tools, system, offered, rejected, data, memory, args } = loadState(
    moved.state,
  );
  Object.assign(state, { messages, start, slots, tools, system, offered, rejected, data, memory });
  // The turn keeps the input that began it, under the settings of this run.
  state.args = { json: { ...(state.args.json as JsonObject), input: (args.json as JsonObject).input ?? "" } };
  secretsOf({ liveState: state, shared });
  shared.answers[moved.question] = input;
}
