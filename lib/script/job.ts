import { LlmethodError, ToolError, type Json, type Model } from "../index";
import {
  configured,
  copyJson,
  digest,
  namesModel,
  optionsOf,
  Pause,
  resolveModel,
  Secrets,
  type ActiveRun,
  type Job,
  type Layer,
} from "../internal";
import { statSync } from "node:fs";
import { basename } from "node:path";
import { Folder } from "../tools/files/folder";
import { rememberLinks } from "../tools/outbound";
import { argumentText } from "./arguments";
import { chatGoesOn, dataOf, liveOf, takeTurn } from "./chat";
import { textCodec } from "./conversation";
import { unitsDefinedBy, type ScriptDefinition } from "./definition";
import { invoke } from "./invoke";
import { Loader } from "./load";
import { memoryOf, type ScriptSettings, type Session } from "./session";
import { openWorkspace, removeWorkspace, saveWorkspace } from "./workspace";

/** What is to run, as a saved run records it. Its paths are absolute. */
export interface Order extends ScriptSettings {
  cwd: string;
  /** Absent for `evaluate`, whose tools are code and so are not stored. */
  path?: string;
}

export function scriptJob(
  order: Order,
  definition: ScriptDefinition | undefined,
  layers: readonly Layer[],
): Job {
  const encode = ([input]: unknown[]): Job["args"] => ({
    json: copyJson({ ...order, input }) as unknown as Json,
  });
  return {
    kind: "script",
    name: order.path ? basename(order.path) : "evaluate",
    args: encode([order.input]),
    input: { values: [order.input], encode },
    layers,
    async perform(run, [given]) {
      const input = argumentText(given as Order["input"]);
      const { chat } = optionsOf(run);
      const work = (text: string): Promise<string> => perform(run, order, text, definition, layers);
      run.conversation.output = textCodec();
      return chat ? takeTurn(run, chat, input, work) : work(input);
    },
  };
}

async function perform(
  run: ActiveRun,
  order: Order,
  input: string,
  definition: ScriptDefinition | undefined,
  layers: readonly Layer[],
): Promise<string> {
  const { tools, cache, chat } = optionsOf(run);
  if (!statSync(order.cwd, { throwIfNoEntry: false })?.isDirectory())
    throw new LlmethodError("setup", `the cwd ${order.cwd} is not a folder. Create it first.`);
  const memory = memoryOf(run);
  const loader = new Loader({ tools, fresh: cache === false, signal: run.signal });
  const script = order.path ?? unitsDefinedBy(definition!, order.cwd);
  const { entry, siblings, json, remote } = await loader.load(script, order.subTool);
  const fingerprint = digest(json);
  rememberLinks(json, run);
  // An approval must not carry over to a command that has changed since.
  if ((memory.program ??= fingerprint) !== fingerprint) {
    throw new LlmethodError(
      "setup",
      "the script has changed since this state was saved. Restore it, or start again.",
    );
  }

  if (!order.workspace) memory.workspace ??= dataOf(chat).workspace;
  const workspace = await openWorkspace(order.workspace, memory.workspace);
  if (!order.workspace) memory.workspace = { path: workspace };
  let model: Model | undefined;
  const session: Session = {
    settings: order,
    layers,
    root: run,
    cwd: order.cwd,
    workspace,
    remote,
    folder: new Folder({ roots: [order.cwd, workspace], scratch: order.workspace ? undefined : workspace }),
    credentials: chat ? liveOf(chat).credentials : new Map(),
    hidden: new Secrets(),
    inChat: chat !== undefined,
    sensitive: dataOf(chat).sensitive === true,
    invoke,
    defaultModel: () =>
      (model ??=
        run.parent && !layers.some(namesModel)
          ? run.parent.model
          : resolveModel([...configured(), ...layers])),
  };
  let output: string;
  try {
    output = await invoke(run, { session, unit: entry, siblings, purpose: "entry", env: {} }, input);
  } catch (error) {
    const paused = error instanceof Pause && (!run.frame || run.asTool !== undefined);
    if (!order.workspace) memory.workspace = await saveWorkspace(workspace, session.hidden, paused);
    // When a model called the script, it can hear that the script's command failed.
    throw error instanceof ToolError && run.asTool === undefined
      ? new LlmethodError("tool", error.message)
      : error;
  }
  if (order.workspace) return output;
  // A chat's next turn finds the files of this one.
  if (chat && chatGoesOn(memory)) memory.workspace = await saveWorkspace(workspace, session.hidden, true);
  else await removeWorkspace(workspace);
  return output;
}
