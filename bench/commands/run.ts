// npm run commands: the commands that need no compiler, as whole processes, at a usual size and ten times that.
import { llm, tool, withOptions } from "llmethod";
import { saveEvents } from "llmethod/evals";
import { scripted } from "llmethod/testing";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

class Desk {
  @tool()
  find(id: number): string {
    return `Row ${id}. `.padEnd(500, "x");
  }
  @llm()
  async answer(question: string): Promise<string> {}
}

const folder = mkdtempSync(join(tmpdir(), "llmethod-bench-"));
const command = join(require.resolve("llmethod/package.json"), "../dist/cli/main.js");

function script(tools: number): string {
  const file = join(folder, `${tools}.gpt`);
  const one = (_: unknown, at: number) => `name: t${at}\ndescription: Tool ${at}\n\n#!sys.echo\nJob ${at}.\n`;
  writeFileSync(file, Array.from({ length: tools }, one).join("---\n"));
  return file;
}

async function events(runs: number): Promise<string> {
  const file = join(folder, `${runs}.jsonl`);
  const onEvent = saveEvents(file);
  for (let run = 0; run < runs; run++) {
    const calls = [1, 2, 3].map((id) => ({ calls: [{ name: "find", args: { id } }] }));
    await withOptions(new Desk(), { model: scripted([...calls, "Found."]), onEvent }).answer(`Row ${run}?`);
  }
  return file;
}

function medianMs(args: string[]): number {
  const samples = Array.from({ length: 7 }, () => {
    const began = performance.now();
    execFileSync(process.execPath, args, { stdio: ["ignore", "ignore", "pipe"] });
    return performance.now() - began;
  });
  return Math.round(samples.sort((a, b) => a - b)[3]);
}

async function main(): Promise<void> {
  const commands = [
    ["fmt", "tools", 100, script],
    ["run", "tools of a script", 100, script],
    ["trace", "runs of three calls", 100, events],
  ] as const;
  writeFileSync(join(folder, "empty.js"), "");
  console.log(`Bare Node: ${medianMs([join(folder, "empty.js")])} ms\n`);
  console.log(
    "| Command, and its size | Usual size | ms | At ten times the size |\n| --- | --- | --- | --- |",
  );
  for (const [name, unit, size, make] of commands) {
    const figures = [await make(size), await make(size * 10)].map((file) => medianMs([command, name, file]));
    console.log(`| \`${name}\`, ${unit} | ${size} | ${figures.join(" | ")} |`);
  }
  rmSync(folder, { recursive: true });
}

void main();
