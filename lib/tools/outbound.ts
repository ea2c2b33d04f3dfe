// Once a model has read a file, it can put the content in a URL or a body, in any encoding. So we do not look for the
// content. We ask who wrote the request: a URL that the model only copied holds nothing from the file.
import type { Message } from "../index";
import { callsOf, currentFrame, memo, optionsOf, type ActiveRun } from "../internal";
import { isBuiltIn } from "./define";

export const OUTBOUND_DETAIL = "The run has read local files, and this request could carry their content.";

/** Kept in the outermost run's state, so that it outlasts a pause. A chat carries it on to later turns. */
interface Memory {
  hasReadFiles?: true;
  /** The user's URLs that were fetched, each without its scheme. */
  fetched?: string[];
}

const MEMORY = "llmethod.tools";
/** What may follow a whole URL in a text: an optional slash, and then nothing that would continue it. */
const URL_END = /\/?(?![\w/%~@-]|[.?&=:]\w)/y;

/** The URLs in the pages, files and scripts that a run or chat has read. They are too many to store. */
const linksOf = memo((_conversation: object) => new Set<string>());

function knownLinks({ root }: ActiveRun): Set<string> {
  return linksOf(optionsOf(root).chat ?? root.shared);
}

const memoryOf = ({ root }: ActiveRun): Memory => (root.liveState.memory[MEMORY] ?? {}) as Memory;

function remember(run: ActiveRun, facts: Memory): void {
  run.root.liveState.memory[MEMORY] = { ...memoryOf(run), ...facts };
}

/** Records that the current tool has shown the model a local file, or a command's output. */
export function rememberFileRead(): void {
  const run = currentFrame()?.run;
  if (run) remember(run, { hasReadFiles: true });
}

/** Records that the current tool is about to fetch a page. */
export function rememberFetch(url: string): void {
  const run = currentFrame()?.run;
  const address = withoutScheme(url);
  if (!run?.lineage.flatMap(userTexts).some(mentions(address))) return;
  remember(run, { fetched: [...new Set(memoryOf(run).fetched).add(address)] });
}

/** Records the URLs in a text that the model did not write. */
export function rememberLinks(text: string, run: ActiveRun | undefined = currentFrame()?.run): void {
  const urls = text.replaceAll("\\/", "/").match(/https?:\/\/\S+/g);
  if (run && urls) knownLinks(run).add(urls.join(" "));
}

/** Whether a request could carry the content of a file to a place that the user did not choose. */
export function mayLeakFiles(method: "GET" | "POST", url: string): boolean {
  const { run } = currentFrame()!;
  const { hasReadFiles, fetched = [] } = memoryOf(run);
  const { messages, start } = run.root.liveState;
  // A chat that was imported, or has compaction turned off, carries only its messages.
  const earlier = messages.slice(0, start);
  const isFile = (each: Message): boolean =>
    each.role === "tool" &&
    !each.isError &&
    /^(read|exec)$/.test(each.name) &&
    !isOwnToolResult(run.root, each);
  if (!hasReadFiles && !earlier.some(isFile)) return false;

  const fromUser = run.lineage.flatMap(userTexts);
  if (method === "POST") {
    // A page may have told the model to post a file to the page's own address, or to a part of that.
    const fetches = earlier.flatMap(callsOf).filter(({ name }) => /^http(Get|Html2text)$/.test(name));
    const pages = [...fetched, ...fetches.map((call) => call.arguments)].map(addressOf);
    const address = addressOf(withoutScheme(url));
    return pages.some((page) => page.includes(address)) || !fromUser.some(mentions(url));
  }
  const hasUrl = mentions(withoutScheme(url));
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
  return liveState.messages.find(
    (message) => hasUrl(message.content) || callsOf(message).some((call) => hasUrl(call.arguments)),
  );
}

/** Whether a tool of the program's, such as a search, gave this. Sub-agents and built-in tools can relay a model's words. */
function isOwnToolResult({ conversation }: ActiveRun, message: Message | undefined): boolean {
  const tool = message?.role === "tool" ? conversation.tools.get(message.name) : undefined;
  return tool !== undefined && !isBuiltIn(tool) && !tool.parts.delegate;
}

const withoutScheme = (url: string): string => url.replace(/^https?:\/\//, "");

/** A URL with its letters as people write them, such as ü for %C3%BC, and without its fragment, which is never sent. */
function addressOf(url: string): string {
  return withoutEnding(url).replace(/(?:%[89a-f][\da-f]){2,999}/gi, (bytes) =>
    Buffer.from(bytes.replaceAll("%", ""), "hex").toString(),
  );
}

const withoutEnding = (url: string): string => url.replace(/#.*/s, "").replace(/\/$/, "");

/** A test for texts that have this URL in full. */
function mentions(url: string): (text: string) => boolean {
  const spellings = [...new Set([withoutEnding(url), addressOf(url)])];
  return (text) => spellings.some((address) => hasWhole(text, address));
}

function hasWhole(text: string, address: string): boolean {
  for (let at = text.indexOf(address); address && at >= 0; at = text.indexOf(address, at + 1)) {
    URL_END.lastIndex = at + address.length;
    if (URL_END.test(text)) return true;
  }
  return false;
}
