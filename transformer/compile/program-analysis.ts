import { availableParallelism } from "node:os";
import path from "node:path";
import {
  MessageChannel,
  receiveMessageOnPort,
  Worker,
  workerData,
  type MessagePort,
} from "node:worker_threads";
import type * as Analyser from "../analyser";
import { BUILD_ID } from "../cache/build-id";
import { cached } from "../cache/cache";
import { hash } from "../cache/cache-file";
import { checkEncoding } from "../files";

/** The files of a compiler's program that may have our decorators. */
export interface Sources {
  texts: { file: string; text: string }[];
  tsconfig: string | undefined;
}

/** The analyses in order, without `methods`, which the insertions repeat. Their dependencies are pooled, as most are common to all. */
export interface Analysed {
  analyses: Analyser.Analysis[];
  dependencies: string[];
}

/** A worker that runs out of memory sends no message, so after this long the main thread does the work itself. */
const WORKER_TIMEOUT_MS = 60_000;

export function analyse({ texts, tsconfig }: Sources): Analysed {
  if (texts.length === 0) return { analyses: [], dependencies: [] };
  for (const { file } of texts) checkEncoding(file);
  const analyses = (require("../analyser") as typeof Analyser).analyseAll(texts, tsconfig);
  const dependencies = new Set<string>();
  for (const analysis of analyses) for (const file of analysis.dependencies) dependencies.add(file);
  return {
    analyses: analyses.map((analysis) => ({ ...analysis, methods: [], dependencies: [] })),
    dependencies: [...dependencies],
  };
}

/** One entry for the project, since much of the cost of analysing any file is that of starting the analyser. */
export function analyseWithCache(sources: Sources): Analysed {
  const { texts, tsconfig } = sources;
  if (texts.length === 0 || !tsconfig) return analyse(sources);
  const inputs = `${BUILD_ID} ${hash(JSON.stringify(texts))}`;
  return cached(path.resolve(tsconfig), "program", inputs, () => analyse(sources));
}

/** Starts `analyseWithCache` on a thread of its own, and gives a function, to be called once, that waits for it. */
export function analyseInBackground(sources: Sources): () => Analysed {
  if (availableParallelism() < 2) return () => analyseWithCache(sources);
  const { port1, port2: port } = new MessageChannel();
  const done = new Int32Array(new SharedArrayBuffer(4));
  new Worker(__filename, { workerData: { sources, port, done }, transferList: [port], execArgv: [] })
    // The main thread repeats an analysis that failed, and so throws its error.
    .on("error", () => {})
    .unref();
  return () => {
    Atomics.wait(done, 0, 0, WORKER_TIMEOUT_MS);
    return (receiveMessageOnPort(port1)?.message as Analysed | undefined) ?? analyseWithCache(sources);
  };
}

if (require.main === module) {
  const { sources, port, done } = workerData as { sources: Sources; port: MessagePort; done: Int32Array };
  try {
    port.postMessage(analyseWithCache(sources));
  } finally {
    Atomics.store(done, 0, 1);
    Atomics.notify(done, 0);
  }
}
