import { basename, join } from "node:path";
import { LlmethodError, type Message } from "../index";
import { ask, currentFrame, startNested, Tool, valueCodec, type ActiveRun } from "../internal";
import { fileTools } from "../tools/files";
import { withFileErrors } from "../tools/files/folder";
import { approvalRule, http, requestRules } from "../tools/http";
import { request } from "../tools/http/request";
import { exists } from "../tools/files/roots";
import { builtInTool, stringParameters } from "../tools/define";
import { Keys } from "../tools/keys";
import { rememberFetch } from "../tools/outbound";
import { commandEnvironment, shell } from "../tools/shell";
import { argumentText } from "./arguments";
import type { ScriptSource } from "./program";
import { modelFacingName } from "./reference";
import { callers, finishChat, innerJob, workspaceVariables, type ToolInvocation } from "./session";

type Strings = Record<string, string | undefined>;
/** `caller` is the tool that lists the built-in. */
type Maker = (name: string, caller: ToolInvocation) => Tool;

const pickFrom =
  (tools: (caller: ToolInvocation) => Tool[]): Maker =>
  (name, caller) =>
    tools(caller).find((tool) => tool.name === name)!;

const simple =
  (
    description: string,
    parameters: Strings,
    run: (args: Strings, caller: ToolInvocation, run: ActiveRun) => string | Promise<unknown>,
  ): Maker =>
  (name, caller) =>
    builtInTool<Strings>({
      name,
      description,
      parameters: stringParameters(parameters),
      run: (args) => run(args, caller, currentFrame()!.run),
    });

const file = pickFrom(({ session }) => fileTools(session.folder));
const web = pickFrom(({ session }) => http(session.settings.http));
const exec = pickFrom(({ session, env }) =>
  shell({ ...session.settings.commands, cwd: session.cwd, env: { ...env, ...workspaceVariables(session) } }),
);

const getenv = simple(
  "Gives the value of an environment variable.",
  { name: "The name of the variable" },
  ({ name = "" }, { session, env }) => {
    const visible = { ...commandEnvironment(false), ...env, ...workspaceVariables(session) };
    const value = new Map(Object.entries(visible)).get(name) ?? "";
    return new Keys(visible).hide(value) || `${name} is not set, or was not passed to this script in "env".`;
  },
);

const download: Maker = (name, { session: { folder, workspace, settings } }) => {
  const placeOf = ({ url, location }: Strings): string =>
    location || join(workspace, (URL.canParse(url!) && basename(new URL(url!).pathname)) || "download");
  const mayWrite = (args: Strings): boolean =>
    args.override === "true" || !exists(folder.realPath(placeOf(args)));
  const outbound = approvalRule("GET", settings.http ?? {});
  return builtInTool<Strings>({
    name,
    description: "Saves the content of a URL as a file, and gives its path.",
    parameters: stringParameters({
      url: "An http or https URL",
      "location?": "The path of the file. Default: in the workspace",
      "override?": '"true" to replace an existing file',
    }),
    confirm: (args) => mayWrite(args) && (outbound.confirm(args) || folder.writeNeedsApproval(placeOf(args))),
    run: (args, { signal }) =>
      withFileErrors(placeOf(args), async () => {
        if (!mayWrite(args)) return `${placeOf(args)} already exists, and was left as it is.`;
        rememberFetch(args.url!);
        const { body } = await request(args.url!, requestRules(settings.http ?? {}), signal);
        await folder.write(placeOf(args), body);
        return placeOf(args);
      }),
  });
};

function askUser({ message = "", fields = "", sensitive }: Strings): Promise<unknown> {
  const names = fields.split(",").flatMap((field) => field.trim() || []);
  const schema = names.length
    ? stringParameters(Object.fromEntries(names.map((name) => [name, ""])))
    : { type: "string" };
  const question = {
    message,
    answer: valueCodec({ schema }),
    sensitive: sensitive?.toLowerCase() === "true",
  };
  const perform = async (run: ActiveRun): Promise<string> => argumentText(await ask(run, "answer", question));
  return startNested(innerJob("sys.prompt", message, perform));
}

const prompt: Maker = (name, caller) => {
  const parameters = {
    message: "The question",
    "fields?": "The names of the values to ask for, separated by commas",
    "sensitive?": '"true" if the answers are secret',
  };
  const { parts } = simple("Asks the user for values.", parameters, askUser)(name, caller);
  return new Tool({ ...parts, delegate: (job) => job.name === "sys.prompt" });
};

/** A conversation in GPTScript's shape. */
function chatEntry({ liveState: state }: ActiveRun): object {
  const shown = ({ role, content }: Message): object => ({ role, content: [{ text: content }] });
  return { id: state.id, tool: { name: state.method }, completion: { messages: state.messages.map(shown) } };
}

function conversations(run: ActiveRun, { session }: ToolInvocation): ActiveRun[] {
  return callers(run, session).filter(({ liveState }) => liveState.messages.length > 0);
}

function describeCall(_: Strings, { unit, siblings = [] }: ToolInvocation, { id }: ActiveRun): string {
  const agents = [...(unit.links.agents ?? []), ...siblings];
  const toolSet = Object.fromEntries(agents.map((agent) => [agent.name, agent.unit.tool]));
  const agentGroup = agents.map(({ name }) => ({ named: name, toolID: name }));
  return JSON.stringify({
    program: { name: unit.source.label, toolSet },
    call: { id, tool: unit.tool, agentGroup },
  });
}

/** Built-ins that reach files, commands or variables. */
const local: Record<string, Maker> = {
  "sys.read": file,
  "sys.write": file,
  "sys.append": file,
  "sys.ls": file,
  "sys.find": file,
  "sys.stat": file,
  "sys.remove": file,
  "sys.exec": exec,
  "sys.getenv": getenv,
};

/** Built-ins that can send data away, if only in a URL. */
const network: Record<string, Maker> = {
  "sys.http.get": web,
  "sys.http.html2text": web,
  "sys.http.post": web,
  "sys.download": download,
};

const harmless: Record<string, Maker> = {
  "sys.time.now": simple("Gives the current date and time.", {}, () => new Date().toISOString()),
  "sys.prompt": prompt,
  "sys.abort": simple(
    "Ends the whole script with an error.",
    { message: "What went wrong" },
    ({ message }) => {
      throw new LlmethodError("tool", `ABORT: ${message}`);
    },
  ),
  "sys.chat.finish": simple(
    "Ends this conversation. Call it once the job is done, or the user wants something else.",
    { "return?": "The outcome of the conversation" },
    (args, { session }, run) => {
      finishChat(run, session, args.return ?? "");
      return "Done.";
    },
  ),
  "sys.chat.history": simple("Gives the conversations that led to this one.", {}, (_, caller, run) =>
    JSON.stringify({ history: conversations(run, caller).reverse().map(chatEntry) }),
  ),
  "sys.chat.current": simple("Gives this conversation.", {}, (_, caller, run) =>
    JSON.stringify(chatEntry(conversations(run, caller)[0] ?? run)),
  ),
  "sys.context": simple("Describes the tool that is running.", {}, describeCall),
};

const makers = { ...local, ...network, ...harmless };

export const builtinNames = Object.keys(makers);

/**
 * A built-in, as listed in the script `from`. One that a remote script lists needs confirmation unless it is harmless.
 * A remote script's text can also steer a local tool's model, so with any remote part, all sending needs confirmation.
 */
export function builtin(name: string, from: ScriptSource, caller: ToolInvocation): Tool {
  const { settings, remote } = caller.session;
  const tool = makers[name]!(modelFacingName(name), caller);
  if (name in harmless) return tool;
  const remoteLabel = from.remote ? from.label : name in network ? remote : undefined;
  if (!remoteLabel && !settings.confirmAll) return tool;
  const detail = remoteLabel && `The script includes ${remoteLabel}.`;
  return new Tool({ ...tool.parts, confirm: true, detail });
}
