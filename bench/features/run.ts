// npm run features -- [PATTERN] [--scale N]: the CPU time of each feature at a usual size and at ten times that.
// PATTERN chooses rows by name, and --scale multiplies both sizes. Nothing leaves this machine.
import { rmSync } from "node:fs";
import { parseArgs } from "node:util";
import { commandCpuMs, commands } from "./commands";
import { folder, type Action } from "./inputs";
import { lasting } from "./lasting";
import { learning } from "./learning";
import { results } from "./results";
import { rounds } from "./rounds";

const BATCH_MS = 120;

function cpuSoFar(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000 + commandCpuMs();
}

/** The median of three batches, after two to warm up. An action that fills several batches is timed once. */
async function cpuMs(action: Action): Promise<number> {
  const samples = [];
  while (samples.length < 5) {
    const began = cpuSoFar();
    let count = 0;
    for (; cpuSoFar() - began < BATCH_MS; count++) await action();
    const each = (cpuSoFar() - began) / count;
    if (each > 3 * BATCH_MS) return each;
    samples.push(each);
  }
  return samples.slice(2).sort((a, b) => a - b)[1];
}

async function main(): Promise<void> {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { scale: { type: "string" } },
  });
  const chosen = new RegExp(positionals[0] ?? "", "i");
  const features = Object.entries({ ...rounds, ...results, ...lasting, ...learning, ...commands });
  console.log("| Feature, and its size | Usual size | CPU ms | At ten times the size | Growth |");
  console.log("| --- | --: | --: | --: | --: |");
  for (const [name, { size: usualSize, prepare }] of features.filter(([name]) => chosen.test(name))) {
    const size = Math.round(usualSize * Number(values.scale ?? 1));
    try {
      const [usual, large] = [await cpuMs(await prepare(size)), await cpuMs(await prepare(size * 10))];
      const figures = [size, ...[usual, large].map((ms) => Number(ms.toPrecision(2)))];
      const cells = figures.map((figure) => figure.toLocaleString("en"));
      console.log(`| ${name} | ${cells.join(" | ")} | ${(large / usual).toFixed(1)}x |`);
    } catch (error) {
      console.error(`${name} failed:`, error);
      process.exitCode = 1;
    }
  }
  rmSync(folder, { recursive: true });
  process.exit();
}

void main();
