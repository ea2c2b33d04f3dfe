// Turns a SmolLM2 checkpoint (BF16 safetensors) into GGUF (Q8_0) as it arrives, one tensor at a time.
// llama.cpp's own converter needs Python and PyTorch.
import { ggufHeader, padded, type Tensor } from "./gguf";
import { fromBf16, toQ8 } from "./quantize";

export interface Checkpoint {
  /** config.json */
  config: Record<string, number>;
  /** tokenizer.json */
  tokenizer: { added_tokens: { id: number }[]; model: { vocab: Record<string, number>; merges: string[] } };
  /** From tokenizer_config.json. */
  template: string;
  /** model.safetensors */
  weights: AsyncIterable<Uint8Array>;
}

type Index = Record<string, { dtype: string; shape: number[]; data_offsets: [number, number] }>;

/** llama.cpp's name for each part of the network. */
const NAMES: Record<string, string | undefined> = {
  embed_tokens: "token_embd",
  norm: "output_norm",
  input_layernorm: "attn_norm",
  post_attention_layernorm: "ffn_norm",
  q_proj: "attn_q",
  k_proj: "attn_k",
  v_proj: "attn_v",
  o_proj: "attn_output",
  gate_proj: "ffn_gate",
  up_proj: "ffn_up",
  down_proj: "ffn_down",
};

/** The bytes of the GGUF file. */
export async function* convert({ config, tokenizer, template, weights }: Checkpoint): AsyncGenerator<Buffer> {
  const read = exactReader(weights);
  const indexLength = Number((await read(8)).readBigUInt64LE());
  const tensors = tensorsOf(JSON.parse((await read(indexLength)).toString()) as Index);
  const control = new Set(tokenizer.added_tokens.map(({ id }) => id));
  yield ggufHeader({
    layers: config.num_hidden_layers,
    context: config.max_position_embeddings,
    width: config.hidden_size,
    hiddenWidth: config.intermediate_size,
    heads: config.num_attention_heads,
    keyHeads: config.num_key_value_heads,
    epsilon: config.rms_norm_eps,
    ropeBase: config.rope_theta,
    tokens: Object.entries(tokenizer.model.vocab)
      .sort((a, b) => a[1] - b[1])
      .map(([text, id]) => ({ text, kind: control.has(id) ? "control" : "normal" })),
    merges: tokenizer.model.merges,
    bos: config.bos_token_id,
    eos: config.eos_token_id,
    template,
    tensors,
  });
  const headWidth = config.hidden_size / config.num_attention_heads;
  for (const { name, shape, type } of tensors) {
    const data = await read(2 * shape.reduce((product, side) => product * side));
    const values = fromBf16(/attn_[qk]/.test(name) ? interleave(data, shape, headWidth) : data);
    yield padded(type === "F32" ? Buffer.from(values.buffer) : toQ8(values));
  }
}

/** In the order of their data, which safetensors stores without gaps. */
function tensorsOf(index: Index): Tensor[] {
  return Object.entries(index)
    .filter(([key]) => key !== "__metadata__")
    .sort(([, a], [, b]) => a.data_offsets[0] - b.data_offsets[0])
    .map(([key, { dtype, shape }]) => {
      const part = NAMES[key.split(".").at(-2)!];
      if (!part || dtype !== "BF16") throw new Error(`${key} (${dtype}) is not a tensor of SmolLM2`);
      const layer = /\.(\d+)\./.exec(key)?.[1];
      const name = layer ? `blk.${layer}.${part}.weight` : `${part}.weight`;
      return { name, shape, type: shape.length === 1 ? "F32" : "Q8_0" };
    });
}

/** Transformers keeps the two halves of each rotary pair apart; llama.cpp wants them side by side. */
function interleave(data: Buffer, [rows, columns]: number[], headWidth: number): Buffer {
  return Buffer.concat(
    Array.from({ length: rows }, (_, row) => {
      const place = row % headWidth;
      const from = row - place + (place >> 1) + (place & 1) * (headWidth / 2);
      return data.subarray(from * columns * 2, (from + 1) * columns * 2);
    }),
  );
}

/** A function that reads exactly the given number of bytes from a stream. */
function exactReader(stream: AsyncIterable<Uint8Array>): (length: number) => Promise<Buffer> {
  const chunks = stream[Symbol.asyncIterator]();
  let unread: Uint8Array = new Uint8Array();
  return async (length) => {
    const data = Buffer.alloc(length);
    for (let filled = 0; filled < length;) {
      if (unread.length === 0) {
        const next = await chunks.next();
        if (next.done) throw new Error("model.safetensors ends before its last tensor");
        unread = next.value;
      }
      const part = unread.subarray(0, length - filled);
      data.set(part, filled);
      filled += part.length;
      unread = unread.subarray(part.length);
    }
    return data;
  };
}
