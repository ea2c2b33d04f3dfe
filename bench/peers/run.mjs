// npm start -- [WORK...] [--only llmethod,ai-sdk] [--warm 3] [--blocks 7] [--reuse]
import { fork, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpus } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { generate } from "./generate.mjs";
import { works } from "./works.mjs";

const NAMES = {
  llmethod: "llmethod",
  "ai-sdk": "AI SDK",
  agents: "OpenAI Agents",
  langchain: "LangChain",
  ax: "Ax",
  baml: "BAML",
  openai: "bare `openai`",
  floor: "floor",
};
const NOT_PEERS = ["llmethod", "openai", "floor"];
/** A contender whose block takes longer than this is timed once, cold. */
const SLOW_SECONDS = 8;
const GIVE_UP_MS = 180_000;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    only: { type: "string" },
    warm: { type: "string", default: "3" },
    blocks: { type: "string", default: "7" },
    reuse: { type: "boolean" },
  },
});
const [warm, blocks] = [Number(values.warm), Number(values.blocks)];
const contenders = values.only?.split(",") ?? Object.keys(NAMES);
const worker = join(import.meta.dirname, "worker.mjs");
const env = {
  PATH: process.env.PATH,
  NODE_ENV: "production",
  OPENAI_AGENTS_DISABLE_TRACING: "1",
  LANGSMITH_TRACING: "false",
};
const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

if (!values.reuse) generate();
const server = fork(join(import.meta.dirname, "server.mjs"));
const origin = `http://127.0.0.1:${(await once(server, "message"))[0]}`;
const argsFor = (contender, name) => [contender, name, `${origin}/${name}/${contender}/v1`];

function timeProcess(args) {
  const began = performance.now();
  const { status, stderr } = spawnSync(process.execPath, args, { env });
  if (status !== 0) throw new Error(String(stderr));
  return performance.now() - began;
}

function coldStarts(name, entrants) {
  const samples = entrants.map(() => []);
  for (let turn = 0; turn < blocks * 3; turn++) {
    const bare = timeProcess([join(import.meta.dirname, "works.mjs")]);
    entrants.forEach((contender, index) =>
      samples[index].push(timeProcess([worker, ...argsFor(contender, name)]) - bare),
    );
  }
  return samples.map((each) => ({ figure: median(each) }));
}

async function requestBytes(name, entrants) {
  const counted = async () => Number(await (await fetch(`${origin}/counted`)).text());
  const figures = [];
  for (const contender of entrants) {
    await counted();
    timeProcess([worker, ...argsFor(contender, name)]);
    figures.push({ figure: await counted() });
  }
  return figures;
}

/** The child's next message, or undefined if it died or took too long. */
function answer(child) {
  return new Promise((resolve) => {
    const timer = setTimeout(() => child.kill("SIGKILL"), GIVE_UP_MS);
    const settle = (message) => {
      clearTimeout(timer);
      child.off("message", settle).off("exit", gone);
      resolve(message);
    };
    const gone = () => settle(undefined);
    child.on("message", settle).on("exit", gone);
  });
}

/** Each contender has a process of its own, and they take turns, so that a busy moment hits them all. */
async function timedBlocks(name, entrants) {
  const { concurrent } = works[name];
  const runners = [];
  for (const contender of entrants) {
    const child = fork(worker, argsFor(contender, name), { env });
    runners.push({ child, samples: [], done: !(await answer(child)) });
  }
  for (let turn = 0; turn < warm + blocks; turn++) {
    for (const runner of runners.filter(({ done }) => !done)) {
      runner.child.send("go");
      const sample = await answer(runner.child);
      if (sample) runner.samples.push(sample);
      else runner.samples = [];
      runner.done = !sample || sample.seconds > SLOW_SECONDS;
      if (runner.done) runner.child.kill();
    }
  }
  return runners.map(({ child, samples }) => {
    child.kill();
    if (samples.length === 0)
      return { note: child.signalCode === "SIGKILL" ? `over ${GIVE_UP_MS / 1000} s` : "failed" };
    const kept = samples.length > warm ? samples.slice(warm) : samples.slice(-1);
    const figure = median(kept.map((sample) => (concurrent ? sample.seconds : sample.cpuMs)));
    if (concurrent) return { figure, note: `(${Math.round(samples[0].peakMb)} MB)` };
    return { figure, note: kept[0].partials ? `(${kept[0].partials} partials)` : undefined };
  });
}

const show = ({ figure, note } = { note: "–" }) =>
  [
    figure?.toLocaleString(
      "en",
      figure < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
    ),
    note,
  ]
    .filter(Boolean)
    .join(" ");
const row = (cells) => console.log(`| ${cells.join(" | ")} |`);

console.log(`Node ${process.version}, ${cpus().length} cores of ${cpus()[0].model}\n`);
row(["Work", ...contenders.map((contender) => NAMES[contender]), "Best peer / llmethod"]);
row(Array(contenders.length + 2).fill("---"));
for (const name of positionals.length > 0 ? positionals : Object.keys(works)) {
  const work = works[name];
  // Two have no partial values.
  const entrants = contenders.filter(
    (each) =>
      (work.only?.includes(each) ?? true) && !(work.streamBytes && ["agents", "floor"].includes(each)),
  );
  const figures = await (work.cold ? coldStarts : work.countBytes ? requestBytes : timedBlocks)(
    name,
    entrants,
  );
  const of = Object.fromEntries(entrants.map((contender, index) => [contender, figures[index]]));
  const ideal = work.latencyMs ? ((work.rounds + 1) * work.latencyMs) / 1000 : 0;
  const peers = entrants.filter((each) => !NOT_PEERS.includes(each));
  const ratio =
    (Math.min(...peers.map((each) => of[each].figure ?? Infinity)) - ideal) / (of.llmethod?.figure - ideal);
  row([
    work.title,
    ...contenders.map((each) => show(of[each])),
    Number.isFinite(ratio) ? `${ratio.toFixed(1)}x` : "–",
  ]);
  if (of.llmethod && of.llmethod.figure === undefined) process.exitCode = 1;
}
server.kill();
