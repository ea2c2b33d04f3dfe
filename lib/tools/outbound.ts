// Once a model has read a file, it can put the content in a URL or a body, in any encoding. So we do not look for the
// content. We ask who wrote the request: a URL that the model only copied holds nothing from the file.
import type { Message } from "../index";
import { currentFrame, memo, optionsOf, type ActiveRun } from "../internal";
import { isBuiltIn } from "./define";

export const OUTBOUND_DETAIL = "The run has read local files, and this request could carry their content.";

/** Kept in the outermost run's state, so that it outlasts a pause. A chat carries it on to later turns. */
interface Memory {
  hasReadFiles?: true;
  hasReadPages?: true;
}

const MEMORY = "llmethod.tools";
/** What may follow a whole URL in a text: an optional slash, and then nothing that would continue it. */
const URL_END = /\/?(?![\w/%~@-]|[.?&=:]\w)/y;

/** The URLs in the pages, files and scripts that a run or chat has read. They are too many to store. */
const linksOf = memo((_conversation: object) => new Set<string>());

function knownLinks({ root }: ActiveRun): Set<string> {
  return linksOf(optionsOf(root).chat ?? root.shared);
}

/** Records what the current tool has shown the model. */
export function remember(fact: keyof Memory): void {
  const memory = currentFrame()?.run.root.liveState.memory;
  if (memory) memory[MEMORY] = { ...(memory[MEMORY] as object), [fact]: true };
}

/** Records the URLs in a text that the model did not write. */
export function rememberLinks(text: string, run: ActiveRun | undefined = currentFrame()?.run): void {
  const urls = text.replaceAll("\\/", "/").match(/https?:\/\/\S+/g);
  if (run && urls) knownLinks(run).add(urls.join(" "));
}

/** Whether a request could carry the content of a file to a place that the user did not choose. */
export function mayLeakFiles(method: "GET" | "POST", url: string): boolean {
  const { run } = currentFrame()!;
  const { memory, messages, start } = run.root.liveState;
  const { hasReadFiles, hasReadPages } = (memory[MEMORY] ?? {}) as Memory;
  // A chat that was imported, or has compaction turned off, carries only its messages.
  const calledEarlier = (names: RegExp): boolean =>
    messages.slice(0, start).some((each) => each.role === "tool" && !each.isError && names.test(each.name));
  if (!hasReadFiles && !calledEarlier(/^(read|exec)$/)) return false;

  const fromUser = run.lineage.flatMap(userTexts);
  if (method === "POST") {
    // A page may have told the model to post a file, even to the page's own address.
    if (hasReadPages || calledEarlier(/^http(Get|Html2text)$/)) return true;
    return !fromUser.some(mentions(url));
  }
  const hasUrl = mentions(url.replace(/^https?:\/\//, ""));
  const isFromTool = (each: ActiveRun): boolean => isOwnToolResult(each, firstMention(each, hasUrl));
  return !(fromUser.some(hasUrl) || [...knownLinks(run)].some(hasUrl) || run.lineage.some(isFromTool));
}

/** What the program and its user have said. A nested run's first message may be another model's words. */
function userTexts({
  liveState: { system, messages, start, rejected = [], args },
  parent,
}: ActiveRun): string[] {
  const said = messages.filter(
    ({ role }, index) => role === "user" && !rejected.includes(index) && !(parent && index === start),
  );
  return [system, parent ? "" : JSON.stringify(args.json), ...said.map(({ content }) => content)];
}

function firstMention({ liveState }: ActiveRun, hasUrl: (text: string) => boolean): Message | undefined {
  const callsOf = (message: Message): string[] =>
    message.role === "assistant" ? (message.calls ?? []).map((call) => call.arguments) : [];
  return liveState.messages.find((message) => [message.content, ...callsOf(message)].some(hasUrl));
}

/** Whether a tool of the program's, such as a search, gave this. Sub-agents and built-in tools can relay a model's words. */
function isOwnToolResult({ conversation }: ActiveRun, message: Message | undefined): boolean {
  const tool = message?.role === "tool" ? conversation.tools.get(message.name) : undefined;
  return tool !== undefined && !isBuiltIn(tool) && !tool.parts.delegate;
}

/** A test for texts that have this URL in full. A fragment is never sent, so it does not count. */
function mentions(url: string): (text: string) => boolean {
  const address = url.replace(/#.*/s, "").replace(/\/$/, "");
  return (text) => {
    for (let at = text.indexOf(address); address && at >= 0; at = text.indexOf(address, at + 1)) {
      URL_END.lastIndex = at + address.length;
      if (URL_END.test(text)) return true;
    }
    return false;
  };
}
