import { statSync } from "node:fs";
import { basename } from "node:path";
import { LlmethodError, ToolError } from "../errors";
import { resolveModel } from "../models";
import type { Model } from "../models/model";
import type { Job } from "../run/job";
import { configured } from "../run/configure";
import { namesModel, type Options } from "../run/options";
import type { Scope } from "../run/scope";
import { Secrets } from "../run/secrets";
import { Pause } from "../run/state";
import { copyJson } from "../schema/json";
import type { Json } from "../schema/types";
import { Folder } from "../tools/folder";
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
  layers: readonly Options[],
): Job {
  const input = argumentText(order.input);
  return {
    kind: "script",
    name: order.path ? basename(order.path) : "evaluate",
    signature: "",
    args: { json: copyJson(order) as unknown as Json },
    layers,
    async perform(scope) {
      const { chat } = scope.options;
      const run = (): Promise<string> => perform(scope, definition, layers);
      // Variables often hold secrets, so they are not stored, and commands must not go on without them.
      if (layers.some(({ env }) => env) && !scope.state.needs.includes("env")) scope.state.needs.push("env");
      scope.output = textCodec();
      return chat ? takeTurn(scope, chat, input, run) : run();
    },
  };
}

async function perform(
  scope: Scope,
  definition: ScriptDefinition | undefined,
  layers: readonly Options[],
): Promise<string> {
  const order = scope.state.args.json as unknown as Order;
  const { tools, cache, chat } = scope.options;
  if (!statSync(order.cwd, { throwIfNoEntry: false })?.isDirectory())
    throw new LlmethodError("setup", `the cwd ${order.cwd} is not a folder. Create it first.`);
  const memory = memoryOf(scope);
  const loader = new Loader({ tools, fresh: cache === false, signal: scope.lifetime.signal });
  const script = order.path ?? unitsDefinedBy(definition!, order.cwd);
  const { entry, siblings, fingerprint, remote } = await loader.load(script, order.subTool);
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
    root: scope,
    cwd: order.cwd,
    workspace,
    remote,
    folder: new Folder({ roots: [order.cwd, workspace], scratch: order.workspace ? undefined : workspace }),
    credentials: chat ? liveOf(chat).credentials : new Map(),
    hidden: new Secrets(),
    inChat: chat !== undefined,
    sensitive: dataOf(chat).sensitive === true,
    defaultModel: () =>
      (model ??=
        scope.parent && !layers.some(namesModel)
          ? scope.parent.model
          : resolveModel([...configured(), ...layers])),
  };
  let output: string;
  try {
    output = await invoke(
      scope,
      { session, unit: entry, siblings, purpose: "entry", env: {} },
      argumentText(order.input),
    );
  } catch (error) {
    const paused = error instanceof Pause && (!scope.frame || scope.delegated);
    if (!order.workspace) memory.workspace = await saveWorkspace(workspace, session.hidden, paused);
    // When a model called the script, it can hear that the script's command failed.
    throw error instanceof ToolError && !scope.delegated ? new LlmethodError("tool", error.message) : error;
  }
  if (order.workspace) return output;
  // A chat's next turn finds the files of this one.
  if (chat && chatGoesOn(memory)) memory.workspace = await saveWorkspace(workspace, session.hidden, true);
  else await removeWorkspace(workspace);
  return output;
}
