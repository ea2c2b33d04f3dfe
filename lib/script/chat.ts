import type { Chat, Json, State } from "../index";
import {
  callsOf,
  copyJson,
  INTERRUPTED,
  keepInbox,
  keptResults,
  loadState,
  memo,
  ownTurns,
  Pause,
  secretsOf,
  withRunId,
  type ActiveRun,
  type JsonObject,
} from "../internal";
import { argumentText } from "./arguments";
import { isTurn, turnKey } from "./conversation";
import { memoryOf, type Credential, type CredentialUses, type ScriptMemory } from "./session";
import { hasFiles, type SavedWorkspace } from "./workspace";

/** A turn that is still open, because a tool that it called is chatting with the user. */
type OpenTurn = { state: State; question: string };

/** What a script keeps in a `Chat`. */
interface ChatData {
  finished?: boolean;
  /** A turn has held a credential or a sensitive answer. */
  sensitive?: boolean;
  credentials?: CredentialUses;
  open?: OpenTurn;
  /** The temporary workspace as the last turn left it, unless it was empty. */
  workspace?: SavedWorkspace;
}

/** The credentials that the turns of one chat share in this process. */
export const credentialsOf: (chat: Chat) => Map<string, Promise<Credential>> = memo(() => new Map());

export function dataOf(chat: Chat | undefined): ChatData {
  return (chat?.data ?? {}) as ChatData;
}

export function chatGoesOn({ isChat, finished }: ScriptMemory): boolean {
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
    const { credentials = dataOf(chat).credentials } = memoryOf(run);
    chat.data = copyJson({ ...data, sensitive, credentials }) as unknown as Json;
  };
  // A `run` hook that asks again has refused the reply.
  ownTurns.get(run.liveState)?.();
  ownTurns.delete(run.liveState);
  try {
    const { open } = dataOf(chat);
    if (open && !run.resumed) resumeOpenTurn(run, open, input);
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
    if (first?.type !== "prompt") {
      const { open } = dataOf(chat);
      const { workspace } = memoryOf(run);
      // The chat keeps the calls of this turn, and so must keep what they wrote. A large folder with a credential is gone.
      const isKept = workspace?.entries === false ? !secretsOf(run).any : workspace?.entries !== undefined;
      if (open) keep(afterInterruption(run, open));
      else if (isKept) keep({ ...dataOf(chat), workspace: hasFiles(workspace) ? workspace : undefined });
      throw error;
    }
    keepInbox(run);
    const open = { state: run.state, question: first.id };
    keep({ open });
    ownTurns.set(run.liveState, (passed = INTERRUPTED) => {
      if (passed !== first.message) keep({ open: withReply(open, passed) });
    });
    return first.message;
  }
}

/** Puts another text in the place of the called chat's newest reply. */
function withReply(open: OpenTurn, content: string): OpenTurn {
  const { messages, data } = runsTowards(open.question, open.state).at(-1) ?? open.state;
  messages[messages.length - 1] = { role: "assistant", content };
  (data as ScriptMemory).reply = content;
  return open;
}

/**
 * What to keep of a turn that took `open` up and got no reply. If it has called a tool, the chat that is under way
 * goes on from an interrupted reply, so that its model does not repeat the effect.
 */
function afterInterruption(run: ActiveRun, open: OpenTurn): ChatData {
  const { state } = run;
  const question = withRunId(open.question, open.state.id, state.id);
  const chatting = runsTowards(question, state).findLast(({ data }) =>
    chatGoesOn((data ?? {}) as ScriptMemory),
  );
  if (!chatting) {
    const { workspace } = memoryOf(run);
    return { workspace: hasFiles(workspace) ? workspace : undefined };
  }
  const { messages, id } = chatting;
  const asked = messages.findLastIndex((_, index) => question === `${id}-${turnKey(index + 1)}`);
  const hasCalled = messages.slice(asked + 1).some((message) => callsOf(message).length > 0);
  if (!hasCalled && !run.resumed) return { open };
  messages.push(...keptResults(chatting));
  if (messages.at(-1)!.role !== "assistant") messages.push({ role: "assistant", content: INTERRUPTED });
  (chatting.data as ScriptMemory).reply ??= INTERRUPTED;
  return { open: { state, question: `${id}-${turnKey(messages.length)}` } };
}

/** The nested runs that are still under way, from the outermost to the one that asked this question. */
function runsTowards(question: string, { slots }: State): State[] {
  const child = Object.values(slots).find(({ child }) => child && question.startsWith(`${child.id}-`))?.child;
  return child ? [child, ...runsTowards(question, child)] : [];
}

/** Makes `run` carry on from the turn that is open, with `input` as the answer to its question. */
function resumeOpenTurn(run: ActiveRun, open: OpenTurn, input: string): void {
  const { liveState: state, shared } = run;
  const saved = { ...open, state: loadState(open.state) };
  const moved = withRunId(saved, saved.state.id, state.id);
  const { messages, start, slots, tools, system, offered, rejected, data, memory, inbox, args } = moved.state;
  Object.assign(state, { messages, start, slots, tools, system, offered, rejected, data, memory, inbox });
  // The turn keeps the input that began it, under the settings of this run.
  state.args = { json: { ...(state.args.json as JsonObject), input: (args.json as JsonObject).input ?? "" } };
  // This has the secrets of the saved state hidden again.
  secretsOf(run);
  shared.answers[moved.question] = input;
}
