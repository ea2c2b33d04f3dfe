// Commands, each as a whole process.
import { saveEvents } from "llmethod/evals";
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { csvOf, desk, finding, newPath, scriptOf, type Action, type Features } from "./inputs";
import { reportOf } from "./learning";

const MAIN = join(require.resolve("llmethod/package.json"), "../dist/cli/main.js");

function saved(ending: string, text: string): string {
  const file = newPath(ending);
  writeFileSync(file, text);
  return file;
}

/** Node does not tell a parent how much CPU its child took, so the child writes that to its fourth stream. */
const REPORTER = saved(
  ".cjs",
  `if (require("node:worker_threads").isMainThread)
    process.on("exit", () => require("node:fs").writeSync(3, JSON.stringify(process.cpuUsage())));`,
);

let spentMs = 0;

/** The CPU time of all the commands so far. */
export const commandCpuMs = (): number => spentMs;

function command(...args: string[]): void {
  const { status, output } = spawnSync(process.execPath, ["--require", REPORTER, MAIN, ...args], {
    stdio: ["ignore", "ignore", "pipe", "pipe"],
  });
  if (status !== 0) throw new Error(String(output[2]));
  const { user, system } = JSON.parse(String(output[3])) as NodeJS.CpuUsage;
  spentMs += (user + system) / 1000;
}

const onFile =
  (name: string, file: string): Action =>
  () =>
    command(name, file);

async function eventsOf(runs: number, rounds: number): Promise<string> {
  const file = newPath(".jsonl");
  const onEvent = saveEvents(file);
  for (let run = 0; run < runs; run++) await desk(finding(rounds), { onEvent }).answer(`Row ${run}?`);
  return file;
}

export const commands: Features = {
  "`llmethod fmt`, tools": { size: 300, prepare: (count) => onFile("fmt", saved(".gpt", scriptOf(count))) },
  "`llmethod run` of a script, tools": {
    size: 300,
    prepare: (count) => onFile("run", saved(".gpt", scriptOf(count))),
  },
  "`llmethod trace`, runs of three rounds": {
    size: 100,
    prepare: async (count) => onFile("trace", await eventsOf(count, 3)),
  },
  "`llmethod trace`, rounds of one run": {
    size: 100,
    prepare: async (count) => onFile("trace", await eventsOf(1, count)),
  },
  "`llmethod trace`, cases of a report": {
    size: 300,
    prepare: async (count) => onFile("trace", saved(".json", JSON.stringify(await reportOf(count)))),
  },
  "`llmethod map`, rows": {
    size: 200,
    prepare(count) {
      const args = ["map", join(__dirname, "mapped.ts"), "Labeller.label", saved(".csv", csvOf(count))];
      // The first start analyses the class, and later ones find that in the cache.
      command(...args, "--estimate");
      return () => command(...args, "-o", newPath(".csv"));
    },
  },
};
