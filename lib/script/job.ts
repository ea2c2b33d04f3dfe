import { statSync } from "node:fs";
import { basename } from "node:path";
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
import { Folder } from "../tools/files/folder";
import { rememberLinks } from "../tools/outbound";
import { argumentText } from "./arguments";
import { chatGoesOn, credentialsOf, dataOf, takeTurn } from "./chat";
import { textCodec } from "./conversation";
import { hideEarlierCredentials } from "./credentials";
import { unitsDefinedBy, type ScriptDefinition } from "./definition";
import { setupError } from "./errors";
import { invoke } from "./invoke";
import { Loader } from "./load";
import { memoryOf, type ScriptSettings, type Session } from "./session";
import { openWorkspace, removeWorkspace, saveWorkspace } from "./workspace";

/** What is to run, as a saved run records it. Its paths are absolute. */
export interface ScriptRequest extends ScriptSettings {
  cwd: string;
  /** Absent for `evaluate`, whose tools are code and so are not stored. */
  path?: string;
}

export function scriptJob(
  request: ScriptRequest,
  definition: ScriptDefinition | undefined,
  layers: readonly Layer[],
): Job {
  const encode = ([input]: unknown[]): Job["args"] => ({
    json: copyJson({ ...request, input }) as unknown as Json,
  });
  return {
    kind: "script",
    name: request.path ? basename(request.path) : "evaluate",
    args: encode([request.input]),
    input: { values: [request.input], encode },
    layers,
    async perform(run, [given]) {
      const input = argumentText(given as ScriptRequest["input"]);
      const { chat } = optionsOf(run);
      const work = (text: string): Promise<string> => perform(run, request, text, definition, layers);
      run.conversation.output = textCodec();
      return chat ? takeTurn(run, chat, input, work) : work(input);
    },
  };
}

async function perform(
  run: ActiveRun,
  request: ScriptRequest,
  input: string,
  definition: ScriptDefinition | undefined,
  layers: readonly Layer[],
): Promise<string> {
  const { tools, cache, chat } = optionsOf(run);
  if (!statSync(request.cwd, { throwIfNoEntry: false })?.isDirectory())
    throw setupError(`the cwd ${request.cwd} is not a folder. Create it first.`);
  const memory = memoryOf(run);
  const loader = new Loader({ tools, fresh: cache === false, signal: run.signal });
  const script = request.path ?? unitsDefinedBy(definition!, request.cwd);
  const { entry, siblings, units, json, remote } = await loader.load(script, request.subTool);
  const fingerprint = digest(json);
  rememberLinks(json, run);
  // An approval must not carry over to a command that has changed since.
  if ((memory.program ??= fingerprint) !== fingerprint && memory.program !== digest(withoutNotes(json))) {
    throw setupError("the script has changed since this state was saved. Restore it, or start again.");
  }

  if (!request.workspace) memory.workspace ??= dataOf(chat).workspace;
  const saved = memory.workspace;
  const workspace = await openWorkspace(request.workspace, saved);
  if (!request.workspace) memory.workspace = { path: workspace };
  const inheritsModel = run.parent && !layers.some(namesModel);
  let model: Model | undefined;
  const session: Session = {
    settings: request,
    layers,
    root: run,
    units,
    cwd: request.cwd,
    workspace,
    remote,
    folder: new Folder({
      roots: [request.cwd, workspace],
      scratch: request.workspace ? undefined : workspace,
    }),
    credentials: chat ? credentialsOf(chat) : new Map(),
    hidden: new Secrets(),
    inChat: chat !== undefined,
    sensitive: dataOf(chat).sensitive === true,
    invoke,
    defaultModel: () =>
      (model ??= inheritsModel ? run.parent!.model : resolveModel([...configured(), ...layers])),
  };
  let output: string;
  // A folder that stayed on disk may hold a credential, which cannot be recognised until it is obtained again.
  let canSearch = saved?.entries !== false;
  try {
    if (saved?.omitted) {
      const message = `these files of the workspace held a credential, and were deleted when the run failed: ${saved.omitted.join(", ")}`;
      await run.emit({ type: "warning", message });
    }
    memory.credentials ??= dataOf(chat).credentials;
    await hideEarlierCredentials(session);
    canSearch = true;
    output = await invoke(run, { session, unit: entry, siblings, purpose: "entry", env: {} }, input);
  } catch (error) {
    const paused = error instanceof Pause && (!run.frame || run.asTool !== undefined);
    if (!request.workspace)
      memory.workspace = canSearch ? await saveWorkspace(workspace, session.hidden, paused, saved) : saved;
    // When a model called the script, it can hear that the script's command failed.
    throw error instanceof ToolError && run.asTool === undefined
      ? new LlmethodError("tool", error.message)
      : error;
  }
  if (request.workspace) return output;
  // A chat's next turn finds the files of this one.
  if (chat && chatGoesOn(memory))
    memory.workspace = await saveWorkspace(workspace, session.hidden, true, saved);
  else await removeWorkspace(workspace);
  return output;
}

/** A program as version 1 parsed it, which dropped lines such as `note: …` from the start of a prompt. */
function withoutNotes(json: string): string {
  const notes = /^(?:[a-z]+:(?!\/\/).*(?:\n\s*|$))+/;
  return JSON.stringify(JSON.parse(json), (key, value: unknown) =>
    key === "instructions" && typeof value === "string" ? value.replace(notes, "") || undefined : value,
  );
}
