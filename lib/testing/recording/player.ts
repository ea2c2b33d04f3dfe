import type { Message, ModelRequest, Reply } from "../../index";
import { canonical, parseObject } from "../../internal";
import { closestDifference, type Conversation } from "./difference";
import type { Recording, Settings } from "./format";
import { hideSecrets, restoreSecrets } from "./secrets";
import { aligned } from "./settings";
import { formsOf, keyOf, storedSettings, type Forms } from "./stored";
import { isOurToolError, isRepair, withoutCutNote, withoutResultNotes } from "./wording";

/** The recorded requests as a tree, in which each node adds one message to those of its parent. */
interface Node {
  parent?: Node;
  message?: Message;
  /** How many messages lead here. */
  length: number;
  children: Map<string, Node>;
  /** The requests that have just these messages, by their settings. */
  requests: Map<string, Entry>;
}

interface Entry {
  settings: Settings;
  replies: Reply[];
  asked: number;
}

const newNode = (parent?: Node, message?: Message): Node => ({
  parent,
  message,
  length: parent ? parent.length + 1 : 0,
  children: new Map(),
  requests: new Map(),
});

/** Finds the recorded reply to a request. */
export class Player {
  readonly #root = newNode();

  constructor(private readonly recording: Recording) {
    const { exchanges } = recording;
    const ends: Node[] = [];
    for (const { settings: given, after, messages, reply } of exchanges) {
      let node = after ? ends[after.exchange]! : this.#root;
      while (node.parent && node.length > after!.messages) node = node.parent;
      for (const message of messages) {
        if (!node.children.has(keyOf(message))) node.children.set(keyOf(message), newNode(node, message));
        node = node.children.get(keyOf(message))!;
      }
      ends.push(node);
      const settings = (typeof given === "number" ? exchanges[given]!.settings : given) as Settings;
      const key = canonical(settings);
      if (!node.requests.has(key)) node.requests.set(key, { settings, replies: [], asked: 0 });
      node.requests.get(key)!.replies.push(reply);
    }
  }

  /** A request that was recorded several times gets each of its replies in turn. */
  reply(request: ModelRequest): Reply | undefined {
    const { secrets = [] } = request;
    const sent = storedSettings(request);
    const forms = secrets.length > 0 ? [sent, hideSecrets(sent, secrets)] : [sent];
    const matches = ({ settings }: Entry): boolean =>
      forms.some((now) => canonical(this.#aligned(settings, now, request)) === canonical(settings));
    for (const { requests } of this.#walk(request)[request.messages.length] ?? []) {
      const entry = requests.get(canonical(sent)) ?? fullest([...requests.values()].filter(matches));
      if (entry) return restoreSecrets(entry.replies[entry.asked++ % entry.replies.length]!, secrets);
    }
    return undefined;
  }

  /** A diff from the closest recorded request to this one. Undefined if the recording stops short of it. */
  difference(request: ModelRequest): string | undefined {
    const { secrets = [] } = request;
    const levels = this.#walk(request);
    const [deepest] = levels.at(-1)!;
    // The messages that matched are the same on both sides, whatever their wording.
    const rest = request.messages.slice(levels.length - 1).map((each) => formsOf(each, secrets).hidden);
    const messages = [...messagesOf(deepest!), ...rest];
    const now = hideSecrets(storedSettings(request), secrets);
    const rivals = rest.length === 0 && deepest!.requests.size > 0 ? [deepest!] : nextRequests(deepest!);
    return closestDifference(
      rivals.flatMap((node) =>
        [...node.requests.values()].map(({ settings }): [Conversation, Conversation] => [
          { settings, messages: messagesOf(node) },
          { settings: this.#aligned(settings, now, request), messages },
        ]),
      ),
    );
  }

  #aligned(recorded: Settings, now: Settings, { messages }: ModelRequest): Settings {
    return aligned(recorded, now, {
      anyTools: isRepair(messages.at(-1)),
      moreNotes: this.recording.version === 1,
    });
  }

  /** The nodes that match the request's first 0, 1, 2… messages, the best first, for as long as any do. */
  #walk({ messages, secrets }: ModelRequest): Node[][] {
    const levels = [[this.#root]];
    for (const message of messages) {
      const forms = formsOf(message, secrets);
      const nodes = levels.at(-1)!.flatMap((node) => matchingChildren(node, forms));
      if (nodes.length === 0) break;
      levels.push(nodes);
    }
    return levels;
  }
}

/** Several requests match if one has all the doc comments of another, and more. The one that has most is closest. */
function fullest(entries: Entry[]): Entry | undefined {
  const size = ({ settings }: Entry): number => JSON.stringify(settings).length;
  return entries.toSorted((a, b) => size(b) - size(a))[0];
}

function matchingChildren({ children }: Node, { sent, hidden }: Forms): Node[] {
  const found = [children.get(keyOf(sent)), children.get(keyOf(hidden))];
  // The text of a repair or of one of our errors may have been reworded since it was recorded.
  const ours = isRepair(sent) ? isRepair : sent.role === "tool" && sent.isError ? isOurToolError : undefined;
  if (ours) found.push(...[...children.values()].filter(({ message }) => ours(message!)));
  const plain = withoutCutNote(withoutResultNotes(hidden.content));
  if (plain !== hidden.content) {
    const key = keyOf({ ...hidden, content: plain });
    const isAlike = ({ message }: Node): boolean =>
      keyOf({ ...message!, content: withoutCutNote(message!.content) }) === key;
    found.push(...[...children.values()].filter(isAlike));
  }
  // The empty result of an MCP tool that only reads used to be sent as that of a tool without a result.
  if (sent.role === "tool" && sent.content === '""')
    found.push(children.get(keyOf({ ...sent, content: "Done." })));
  if (!found[0] && /"\d+":/.test(hidden.content)) {
    // The keys of a Map used to be sent in ascending order if they were integers, as parsing puts them.
    const [parsed] = Object.values(parseObject(`{"content":${hidden.content}}`) ?? {});
    if (parsed) found.push(children.get(keyOf({ ...hidden, content: JSON.stringify(parsed) })));
  }
  if (sent.role === "assistant") {
    // A chat used to keep refused answers in its history, and an answer that was refused then may be accepted now.
    const keys = [keyOf(sent), keyOf(hidden)];
    const attempts = [...children.values()].flatMap(withLaterAttempts);
    found.push(
      ...attempts.filter(({ message }) => keys.includes(keyOf(message!))).flatMap(withLaterAttempts),
    );
  }
  return [...new Set(found)].filter((node) => node !== undefined);
}

/** A reply, and the replies that took its place if it was refused. */
function withLaterAttempts(reply: Node): Node[] {
  const repairs = [...reply.children.values()].filter(({ message }) => isRepair(message));
  return [reply, ...repairs.flatMap(({ children }) => [...children.values()].flatMap(withLaterAttempts))];
}

function messagesOf(last: Node): Message[] {
  const messages: Message[] = [];
  for (let node = last; node.parent; node = node.parent) messages.push(node.message!);
  return messages.reverse();
}

/** The first request on each branch below a node. */
function nextRequests(start: Node): Node[] {
  const nodes = [...start.children.values()];
  for (const node of nodes) if (node.requests.size === 0) nodes.push(...node.children.values());
  return nodes.filter((node) => node.requests.size > 0);
}
