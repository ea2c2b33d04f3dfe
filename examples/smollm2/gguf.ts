// Writes GGUF, the file format that llama.cpp reads.

export interface Tensor {
  name: string;
  /** Outermost first, as in PyTorch. */
  shape: number[];
  type: keyof typeof TENSOR_TYPES;
}

export interface LlamaFile {
  layers: number;
  context: number;
  width: number;
  hiddenWidth: number;
  heads: number;
  keyHeads: number;
  epsilon: number;
  ropeBase: number;
  tokens: { text: string; kind: "normal" | "control" | "whole" }[];
  merges: string[];
  /** The family of its tokenizer. Default: `smollm`. */
  family?: string;
  bos: number;
  eos: number;
  template: string;
  tensors: Tensor[];
}

const TENSOR_TYPES = { F32: { id: 0, bytesPerWeight: 4 }, Q8_0: { id: 8, bytesPerWeight: 34 / 32 } };
const TOKEN_TYPES = { normal: 1, control: 3, whole: 4 };

const u32 = (n: number): Buffer => Buffer.from(Uint32Array.of(n).buffer);
const u64 = (n: number): Buffer => Buffer.from(BigUint64Array.of(BigInt(n)).buffer);
const text = (s: string): Buffer => Buffer.concat([u64(Buffer.byteLength(s)), Buffer.from(s)]);
const padding = (length: number): number => -length & 31;
/** Every part of the file is a multiple of 32 bytes long. */
export const padded = (data: Buffer): Buffer => Buffer.concat([data, Buffer.alloc(padding(data.length))]);

// A metadata value is the number of its type and then its bytes.
const uint = (n: number): Buffer[] => [u32(4), u32(n)];
const float = (n: number): Buffer[] => [u32(6), Buffer.from(Float32Array.of(n).buffer)];
const no = [u32(7), Buffer.of(0)];
const string = (s: string): Buffer[] => [u32(8), text(s)];
const list = (type: number, items: Buffer[]): Buffer[] => [
  u32(9),
  u32(type),
  u64(items.length),
  Buffer.concat(items),
];

/**
 * The header (GGUF version 3) for a model of the Llama architecture with a byte-level tokenizer.
 * The `padded` data of each tensor must follow it, in order.
 */
export function ggufHeader(model: LlamaFile): Buffer {
  const texts = model.tokens.map((token) => text(token.text));
  const kinds = model.tokens.map((token) => u32(TOKEN_TYPES[token.kind]));
  const metadata = Object.entries({
    "general.architecture": string("llama"),
    "llama.block_count": uint(model.layers),
    "llama.context_length": uint(model.context),
    "llama.embedding_length": uint(model.width),
    "llama.feed_forward_length": uint(model.hiddenWidth),
    "llama.attention.head_count": uint(model.heads),
    "llama.attention.head_count_kv": uint(model.keyHeads),
    "llama.attention.layer_norm_rms_epsilon": float(model.epsilon),
    "llama.rope.freq_base": float(model.ropeBase),
    "llama.rope.dimension_count": uint(model.width / model.heads),
    "llama.vocab_size": uint(model.tokens.length),
    "tokenizer.ggml.model": string("gpt2"),
    "tokenizer.ggml.pre": string(model.family ?? "smollm"),
    "tokenizer.ggml.tokens": list(8, texts),
    "tokenizer.ggml.token_type": list(5, kinds),
    "tokenizer.ggml.merges": list(8, model.merges.map(text)),
    "tokenizer.ggml.bos_token_id": uint(model.bos),
    "tokenizer.ggml.eos_token_id": uint(model.eos),
    "tokenizer.ggml.add_bos_token": no,
    "tokenizer.ggml.add_space_prefix": no,
    "tokenizer.chat_template": string(model.template),
  });
  const header = [Buffer.from("GGUF"), u32(3), u64(model.tensors.length), u64(metadata.length)];
  for (const [key, value] of metadata) header.push(text(key), ...value);
  let offset = 0;
  for (const { name, shape, type } of model.tensors) {
    header.push(
      text(name),
      u32(shape.length),
      ...[...shape].reverse().map(u64),
      u32(TENSOR_TYPES[type].id),
      u64(offset),
    );
    const bytes = shape.reduce((product, side) => product * side) * TENSOR_TYPES[type].bytesPerWeight;
    offset += bytes + padding(bytes);
  }
  return padded(Buffer.concat(header));
}
