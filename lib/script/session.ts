import type { Model } from "../index";
import type { ActiveRun, Job, Layer, Secrets } from "../internal";
import type { Folder } from "../tools/files/folder";
import type { HttpOptions } from "../tools/http";
import type { Environment, ProcessLimits } from "../tools/shell/process";
import type { Link, Unit } from "./program";
import type { SavedWorkspace } from "./workspace";

/** A script's own options. They are plain data, and a saved run keeps them. */
export interface ScriptSettings {
  /** The entry's input: text, or its arguments by name. */
  input?: string | object;
  /** The tool to start with, in place of the first. */
  subTool?: string;
  /** A folder for the script's files. Default: a temporary one, removed at the end. */
  workspace?: string;
  /** The working folder, for commands and the file tools. Default: the process's. */
  cwd?: string;
  /** Asks before every command and every built-in that touches files or the network, as GPTScript's `confirm` does. */
  confirmAll?: boolean;
  /** Limits for `#!` commands and `sys.exec`. */
  commands?: ProcessLimits;
  /** For `sys.http.*` and `sys.download`. */
  http?: Omit<HttpOptions, "readOnly">;
}

export interface Credential {
  env: Record<string, string>;
  expiresAt?: string;
  ephemeral?: boolean;
}

/** What all the tools of one run of a script share. None of it is stored. */
export interface Session {
  readonly settings: ScriptSettings;
  /** The caller's. */
  readonly layers: readonly Layer[];
  readonly root: ActiveRun;
  /** Every tool of the program. */
  readonly units: readonly Unit[];
  readonly cwd: string;
  readonly workspace: string;
  /** The label of a part of the program that is from another's repository, if any is. */
  readonly remote: string | undefined;
  readonly folder: Folder;
  /** By the tool that gave each, and its input. */
  readonly credentials: Map<string, Promise<Credential>>;
  /** The values of those credentials, which no tool's result may show. */
  readonly hidden: Secrets;
  /** The caller passed `chat`, so the user speaks through the next run's input. */
  readonly inChat: boolean;
  /** A chat's earlier turns may hold a sensitive answer. */
  readonly sensitive: boolean;
  defaultModel(): Model;
  /** Does all that a tool does. A tool's own tools come back to it through here. */
  invoke(run: ActiveRun, invocation: ToolInvocation, input: string): Promise<string>;
}

/** One use of a tool. */
export interface ToolInvocation {
  readonly session: Session;
  readonly unit: Unit;
  /** Why it runs. Only a tool that a model calls can take a conversation over. */
  readonly purpose: "entry" | "call" | "support" | "credential";
  /** From its own credentials and its callers'. */
  readonly env: Environment;
  /** Its input after its input filters, and before them. The `with` clauses of its filters read these. */
  readonly input?: string;
  readonly rawInput?: string;
  /** The agents that it was listed among. */
  readonly siblings?: Link[];
  /** Arguments that reach a command without being declared by it. */
  readonly granted?: string[];
  /** The output of its context tools, for a command. */
  readonly context?: string;
}

/** What a tool's run keeps in its state. */
export type ScriptMemory = {
  /** The exact results of filters and the like, by the key of their call. */
  outputs?: Record<string, string>;
  /** The model's answer in the current turn. */
  reply?: string;
  /** Set once the chat has been finished: the value that it returns. */
  finished?: string;
  isChat?: boolean;
  /** Of the outermost run only. */
  program?: string;
  workspace?: SavedWorkspace;
  credentials?: CredentialUses;
};

/** By a digest of each credential's name: the program, the index of the tool in it that needed it, and that tool's input. */
export type CredentialUses = Record<string, { program: string; unit: number; input: string }>;

/** A job within a script. It is resumed only through the outermost one, whose options it inherits. */
export function innerJob(name: string, input: string, perform: Job["perform"]): Job {
  return { kind: "script", name, args: { json: input }, layers: [], perform };
}

export function memoryOf(run: ActiveRun): ScriptMemory {
  return (run.liveState.data ??= {}) as ScriptMemory;
}

/** The runs of this script that `run` is part of, innermost first. */
export function callers(run: ActiveRun, { root }: Session): ActiveRun[] {
  return run.lineage.slice(0, run.lineage.length - root.lineage.length + 1);
}

/** Ends the nearest chat, and the tools between it and `run`. With no chat, it ends only `run`. */
export function finishChat(run: ActiveRun, session: Session, value: string): void {
  const memories = callers(run, session).map(memoryOf);
  const nearest = memories.findIndex(({ isChat }) => isChat);
  for (const memory of memories.slice(0, Math.max(nearest, 0) + 1)) memory.finished = value;
}

export function workspaceVariables({ workspace }: Session): Environment {
  return { GPTSCRIPT_WORKSPACE_DIR: workspace, GPTSCRIPT_WORKSPACE_ID: `directory://${workspace}` };
}
