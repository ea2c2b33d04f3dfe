import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { Command } from "commander";
import { refuse } from "../lib/errors";
import { parseObject } from "../lib/models/calls";
import { replaceFile } from "../lib/replace-file";
import { Chat } from "../lib/middleware/chat/chat";
import { printable } from "../lib/printable";
import type { Listener } from "../lib/events";
import { terminal } from "../lib/middleware/approval/terminal";
import { chatFinished, runScript, type ScriptOptions } from "../lib/script";
import { qualified } from "../lib/script/conversation";
import { decodeText } from "../lib/text";

interface Flags {
  subTool?: string;
  workspace?: string;
  disableCache?: boolean;
  confirm?: boolean;
  defaultModel?: string;
  chatState?: string;
  allow?: string[];
  quiet?: boolean;
}

const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** `argv` is all that follows `llmethod run`. Flags may come before the script, as in GPTScript, or after it. */
export async function runScriptCommand(argv: string[]): Promise<void> {
  const command = new Command("llmethod run")
    .argument("<script>", "a .gpt file, a folder, or github.com/OWNER/REPO")
    .argument("[input...]", 'text, JSON arguments, or "-" to read standard input')
    .option("--sub-tool <name>", "start with this tool in place of the first")
    .option("--workspace <folder>", "keep the script's files here")
    .option("--disable-cache", "neither read nor store replies")
    .option("--confirm", "ask before every command and built-in")
    .option("--default-model <model>", "for tools without a Model line")
    .option("--chat-state <file>", 'load and save the chat here; or JSON, or "null", to print the next state')
    .option("--allow <host>", "let sys.http.* reach a private host", collect)
    .option("-q, --quiet", "show no progress")
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
    .parse(argv, { from: "user" });
  const flags = command.opts<Flags>();
  const [script, ...words] = command.args;
  const input =
    words.join(" ") === "-" ? decodeText(await buffer(process.stdin), "standard input") : words.join(" ");

  // One folder serves every turn. A saved chat outlives this process, and so carries its own files.
  const temporary =
    flags.workspace || flags.chatState ? undefined : mkdtempSync(join(tmpdir(), "llmethod-workspace-"));
  const interrupted = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const)
    process.on(name, () => interrupted.abort(name));
  try {
    await runTurns(script!, input, flags, {
      ...terminal,
      subTool: flags.subTool,
      workspace: flags.workspace ?? temporary,
      cache: flags.disableCache ? false : undefined,
      confirmAll: flags.confirm,
      model: flags.defaultModel && qualified(flags.defaultModel),
      http: { allow: flags.allow },
      signal: interrupted.signal,
    });
  } catch (error) {
    if (!interrupted.signal.aborted && (error as Error).name !== "ExitPromptError") throw error;
    process.exitCode = 128 + constants.signals[(interrupted.signal.reason ?? "SIGINT") as NodeJS.Signals];
  } finally {
    if (temporary) rmSync(temporary, { recursive: true, force: true });
  }
}

async function runTurns(script: string, input: string, flags: Flags, options: ScriptOptions): Promise<void> {
  const { chatState } = flags;
  const inline = chatState === "null" || chatState?.trimStart().startsWith("{");
  const file = inline ? undefined : chatState;
  // A turn must not be paid for and then lost.
  if (file) mkdirSync(dirname(file), { recursive: true });
  const chat = loadChat(
    inline ? chatState : file && existsSync(file) ? decodeText(readFileSync(file), file) : undefined,
  );
  let saved = JSON.stringify(chat);
  async function save(): Promise<void> {
    if (!file) return;
    const json = JSON.stringify(chat);
    if (json === saved) return;
    await replaceFile(file, json, 0o600);
    saved = json;
  }
  // A run waits for its listeners, so a call is in the file before it begins, in case this process is killed.
  const saver: Listener = ({ type }) => (type === "toolStart" || type === "toolEnd" ? save() : undefined);
  saver.live = false;
  for (;;) {
    const display = new Display(flags.quiet !== true);
    const onEvent = [display.listener ?? [], file ? saver : []].flat();
    let content: string | undefined;
    try {
      content = await runScript(script, { ...options, input, chat, onEvent });
    } finally {
      display.endLine();
      // A turn that failed after it had called a tool is part of the chat too.
      await save();
      if (inline && content === undefined && JSON.stringify(chat) !== saved)
        display.result(JSON.stringify({ done: false, content: "", state: chat }));
    }
    const done = chatFinished(chat);
    display.result(inline ? JSON.stringify({ done, content, state: chat }) : content);
    if (done || inline || !process.stdin.isTTY) return;
    input = (await terminal.prompt({
      signal: options.signal,
      id: "",
      message: ">",
      schema: { type: "string" },
      sensitive: false,
    })) as string;
  }
}

function loadChat(json: string | undefined): Chat {
  if (!json?.trim() || json === "null") return new Chat();
  const stored = parseObject(json);
  if (!stored) refuse("--chat-state", "this is not a saved chat. Name a new file to start one.");
  return Chat.from(stored.state ?? stored);
}

/** Progress goes to stderr, so that stdout holds only the result. */
class Display {
  /** The text of the newest reply, as far as it was shown. */
  #streamed = "";
  #speaker: string | undefined;

  constructor(private readonly showsProgress: boolean) {}

  get listener(): Listener | undefined {
    if (!this.showsProgress) return undefined;
    const listener: Listener = (event) => {
      if (event.type === "text" && process.stderr.isTTY) {
        if (this.#speaker !== event.runId) {
          this.#streamed = "";
          this.endLine();
        }
        this.#speaker = event.runId;
        this.#streamed += event.text;
        process.stderr.write(printable(event.text));
      } else if (event.type === "modelEnd") this.endLine();
      else if (event.type === "toolStart") this.#note(`→ ${event.name} ${JSON.stringify(event.args)}`);
      else if (event.type === "toolEnd" && event.isError && !event.paused) {
        this.#note(`✗ ${event.name} ${event.result}`);
      }
    };
    return Object.assign(listener, { live: process.stderr.isTTY === true });
  }

  endLine(): void {
    if (this.#speaker) process.stderr.write("\n");
    this.#speaker = undefined;
  }

  #note(line: string): void {
    this.endLine();
    process.stderr.write(`${printable(line.slice(0, 200)).replace(/\s+/g, " ")}\n`);
  }

  result(content: string): void {
    const onScreen = process.stdout.isTTY;
    if (content === "" || (onScreen && content.trim() === this.#streamed.trim())) return;
    const shown = onScreen ? printable(content) : content;
    process.stdout.write(shown.endsWith("\n") ? shown : `${shown}\n`);
  }
}
