import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { LlmethodError, messageOf, missingPeer } from "../errors";
import { defaultFolder, FILES } from "./download";

type Onnx = typeof import("onnxruntime-web");
type Tokenizers = typeof import("@huggingface/tokenizers", { with: { "resolution-mode": "import" } });
type EmbedOne = (text: string) => Promise<Float32Array>;

/** The length that all-MiniLM-L6-v2 is made for. A longer text is read in parts of this length. */
const MAX_TOKENS = 256;
/** Past this many, the mean hardly changes, so the parts that are read are spread evenly over the text. */
const MAX_PARTS = 32;
/** More than one part's tokens usually take. */
const PART_CHARS = 2048;

/** By folder. A model stays in memory for as long as the process lives. */
const loaded = new Map<string | undefined, Promise<EmbedOne>>();

/** Runs a sentence-transformers model in this process. Without a folder, it is all-MiniLM-L6-v2. */
export async function embedLocally(folder: string | undefined, texts: string[]): Promise<Float32Array[]> {
  if (!loaded.has(folder)) {
    const loading = load(folder);
    loading.catch(() => loaded.delete(folder));
    loaded.set(folder, loading);
  }
  const embedOne = await loaded.get(folder)!;
  const vectors: Float32Array[] = [];
  // One text at a time: in a batch, a quantised model's vector for a text depends on the other texts.
  for (const text of texts) vectors.push(await embedOne(text));
  return vectors;
}

async function importPeers(): Promise<[Onnx, Tokenizers]> {
  // Through variables, so that bundlers leave these packages and their WebAssembly files where they are.
  const names = ["onnxruntime-web", "@huggingface/tokenizers"];
  try {
    const modules = names.map((name) => import(/* webpackIgnore: true */ /* @vite-ignore */ name));
    return (await Promise.all(modules)) as [Onnx, Tokenizers];
  } catch (error) {
    throw missingPeer(names.join(" "), 'embedder("local")', error);
  }
}

async function load(given: string | undefined): Promise<EmbedOne> {
  const [onnx, { Tokenizer }] = await importPeers();
  const folder = given ?? (await defaultFolder());
  // For one short text, more threads cost more than they save.
  onnx.env.wasm.numThreads ??= 1;
  try {
    const readJson = async (file: string): Promise<object> =>
      JSON.parse(await readFile(join(folder, file), "utf8")) as object;
    const tokenizer = new Tokenizer(await readJson(FILES.tokenizer), await readJson(FILES.settings));
    const session = await onnx.InferenceSession.create(await readFile(join(folder, FILES.weights)));
    const read = async (ids: number[]): Promise<Float32Array> => {
      const tensor = (value: (id: number) => bigint): InstanceType<Onnx["Tensor"]> =>
        new onnx.Tensor("int64", BigInt64Array.from(ids, value), [1, ids.length]);
      const outputs = await session.run({
        input_ids: tensor(BigInt),
        attention_mask: tensor(() => 1n),
        ...(session.inputNames.includes("token_type_ids") && { token_type_ids: tensor(() => 0n) }),
      });
      return outputs[session.outputNames[0]!]!.data as Float32Array;
    };
    return (text) => unitMean(partsOf(tokenizer.encode(samplesOf(text)).ids), read);
  } catch (cause) {
    throw new LlmethodError(
      "setup",
      `embedder: cannot load the model in ${folder} (${messageOf(cause)}). ` +
        `The folder must hold ${Object.values(FILES).join(", ")}.`,
      { cause },
    );
  }
}

/** Of a very long text, only stretches from its whole length, since tokenising it all would hold the process up. */
function samplesOf(text: string): string {
  if (text.length <= MAX_PARTS * PART_CHARS) return text;
  const starts = Array.from({ length: MAX_PARTS }, (_, part) => Math.floor((part * text.length) / MAX_PARTS));
  return starts.map((start) => text.slice(start, start + PART_CHARS)).join("\n");
}

/** The first and the last token mark the ends of a text, so each part gets them. */
function partsOf(ids: number[]): number[][] {
  const inner = ids.slice(1, -1);
  const size = MAX_TOKENS - 2;
  const all = Math.ceil(inner.length / size) || 1;
  const length = Math.min(all, MAX_PARTS);
  return Array.from({ length }, (_, part) => {
    const start = Math.floor((part * all) / length) * size;
    return [ids[0]!, ...inner.slice(start, start + size), ids.at(-1)!];
  });
}

/** The mean of all the tokens' vectors, scaled to length 1. `read` gives those of one part, one after another. */
async function unitMean(
  parts: number[][],
  read: (ids: number[]) => Promise<Float32Array>,
): Promise<Float32Array> {
  let sum = new Float32Array();
  for (const ids of parts) {
    const tokenVectors = await read(ids);
    if (sum.length === 0) sum = new Float32Array(tokenVectors.length / ids.length);
    for (let at = 0; at < tokenVectors.length; at++) sum[at % sum.length]! += tokenVectors[at]!;
    // The model runs on this thread, so let other work in.
    await nextTurn();
  }
  const length = Math.hypot(...sum);
  return sum.map((value) => value / length);
}
