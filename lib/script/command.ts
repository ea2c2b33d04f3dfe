import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ToolParts } from "../internal";
import { runProcess, type Environment, type ProcessResult } from "../tools/shell/process";
import { unitError, type Unit } from "./program";
import type { ToolInvocation } from "./session";
import { environmentFor } from "./variables";

/** One word of shell text, with its quotes. */
const WORD = /(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\])+/g;
const SHELL = /^(.*\/)?((a|ba|da|k|mk|z)?sh|\$\{?SHELL\}?)$/;
const INTERPRETER = /^(.*\/)?(python[\d.]*|node|bun|perl|ruby|php|lua|Rscript|fish|t?csh|pwsh)$/;
const CODE_FLAGS = {
  shell: /^-[a-z]*c[a-z]*$/i,
  interpreter: /^(-[a-zA-Z]?[ceEpr]|--eval|--print|-Command)$/,
};

/** The word that an inner program takes as code, as in `sh -c "…"`. Words after it are that code's data. */
function codeIn(line: string): { start: number; end: number; isShell: boolean } | undefined {
  let program: "shell" | "interpreter" | undefined;
  let takesCode = false;
  let previous = "";
  for (const { 0: written, index: start } of line.matchAll(WORD)) {
    const word = written.replace(/['"]/g, "");
    const isShell = program === "shell";
    const isOptionName = isShell && /^[-+][a-z]*o$/i.test(previous);
    previous = word;
    if (isOptionName) continue;
    if (/^[-+]/.test(word)) takesCode ||= program !== undefined && CODE_FLAGS[program].test(word);
    else if (takesCode) return { start, end: start + written.length, isShell };
    // Any other word may be a file to run, and later flags are then that file's.
    else program = SHELL.test(word) ? "shell" : INTERPRETER.test(word) ? "interpreter" : undefined;
  }
  return undefined;
}

/**
 * The first line as shell text in which each argument stays one word of data. Within the text of an inner
 * `sh -c "…"`, the variable is left for that shell to read, as the outer one would splice it in.
 */
function quoteArguments(unit: Unit, line: string, args: string[]): string {
  const code = codeIn(line);
  const variable = /\\.|\$\{(\w+)[^{}]*\}|\$\{?(\w+)/g;
  return line.replace(/'[^']*'|"(?:\\.|[^"\\])*"|\\.|\$\{\w+[^{}]*\}|\$\w+/g, (word, at: number) => {
    if (word.startsWith("'")) return word;
    return word.replace(variable, (whole, braced?: string, bare?: string) => {
      const name = braced ?? bare;
      const isCode = code !== undefined && at >= code.start && at < code.end;
      const isQuoted = word.startsWith('"');
      // As in ${OTHER:-$argument}.
      const within = whole.match(/(?<=.\$)\w+/g)?.some((inner) => args.includes(inner));
      if (!name || !(args.includes(name) || within)) return whole;
      if (!isCode && isQuoted) return whole;
      // A plain variable that is empty makes no word at all, as in any shell.
      if (!isCode) return /^\$\{?\w+\}?$/.test(whole) ? `\${${name}:+"$${name}"}` : `"${whole}"`;
      if (code.isShell && isQuoted && !within && !word.includes("'")) return `\\${whole}`;
      const problem = `this line would splice ${whole} into code. Move the code to the lines below, and read the variable there.`;
      throw unitError(unit, "instructions", problem);
    });
  });
}

function commandLine(
  unit: Unit,
  line: string,
  file: string | undefined,
  env: Environment,
  args: string[],
): string[] {
  const files = file ? [file] : [];
  if (process.platform !== "win32") {
    // A comment would swallow the file.
    const comment = [...line.matchAll(WORD)].find(([word]) => word.startsWith("#"));
    const command = quoteArguments(unit, line.slice(0, comment?.index), args);
    return ["/bin/sh", "-c", `exec ${command} "$@"`, "sh", ...files];
  }
  const { parse } = require("shell-quote") as typeof import("shell-quote");
  const words = parse(line, (name) => env[name.toUpperCase()] ?? env[name] ?? "", { escape: "^" });
  const program = words.filter((word) => typeof word === "string" && word !== "/usr/bin/env");
  return [...program.map(String), ...files];
}

/** Runs a `#!` tool: its first line is the command, and the rest is a file given as the last argument. */
export async function runCommand(
  invocation: ToolInvocation,
  input: string,
  signal: AbortSignal,
): Promise<ProcessResult> {
  const { unit, session } = invocation;
  if (unit.body.kind === "echo") return { stdout: unit.body.text, output: unit.body.text };
  const { line, script } = unit.body as { line: string; script: string };
  const { env, args } = environmentFor(invocation, input);
  const folder = script.trim() ? await mkdtemp(join(tmpdir(), "llmethod-command-")) : undefined;
  try {
    const file = folder && join(folder, /\b(powershell|pwsh)\b/.test(line) ? "script.ps1" : "script");
    if (file) await writeFile(file, `${script}\n`);
    return await runProcess(commandLine(unit, line, file, env, args), {
      ...session.settings.commands,
      cwd: session.cwd,
      env,
      stdin: unit.tool.stdin ? input : undefined,
      signal,
    });
  } finally {
    if (folder) await rm(folder, { recursive: true, force: true });
  }
}

/** Whether a person must approve the command, and what they are shown beside its arguments. */
export function approvalOf({
  unit,
  session,
  purpose,
}: ToolInvocation): Pick<ToolParts, "confirm" | "detail"> {
  // Even fixed text, as a credential, sets variables that can make a local command run other code.
  if (unit.body.kind !== "command" && !(purpose === "credential" && unit.source.remote)) return {};
  return {
    confirm: Boolean(unit.source.remote ?? session.settings.confirmAll),
    detail: `From ${unit.source.label}:\n${unit.tool.instructions}`,
  };
}
