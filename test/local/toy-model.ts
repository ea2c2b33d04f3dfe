import { writeFileSync } from "node:fs";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ggufHeader, padded, type Tensor } from "../../examples/smollm2/gguf";

const WIDTH = 320;
const [START, END] = [257, 258];
export const CHAT_ML =
  "{% for m in messages %}<|im_start|>{{ m.role + '\n' + m.content }}<|im_end|>{{ '\n' }}{% endfor %}" +
  "{% if add_generation_prompt %}<|im_start|>{{ 'assistant\n' }}{% endif %}";

/** A template that mentions tools marks a model as trained on them. */
const WITH_TOOLS = `{% if tools %}{% endif %}${CHAT_ML}`;

let unprintable = 256;
/** The token for each byte, as a byte-level vocabulary writes it. */
const BYTES = Array.from({ length: 256 }, (_, byte) => {
  const printable = (byte > 32 && byte < 127) || (byte > 160 && byte !== 173);
  return String.fromCodePoint(printable ? byte : unprintable++);
});

export const folder = mkdtempSync(join(tmpdir(), "llmethod-test-"));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

export interface Toy {
  /** Pieces that it tries to write in this order, and then it ends its turn. */
  says?: string[];
  /** How much it likes each of these ASCII characters, against 0 for any other. */
  likes?: Record<string, number>;
  template?: string;
  /** The family of its tokenizer. With one, the pieces are ordinary tokens, and not added ones. */
  family?: string;
}

/**
 * Writes a real GGUF file that llama.cpp runs in microseconds. It has a token for each byte, and its weights
 * are only a table of which token likes to follow which. With no likes it writes noise.
 */
export function toyModel(
  name: string,
  { says = [], likes = {}, template = WITH_TOOLS, family }: Toy = {},
): string {
  const tokens: LlamaFile["tokens"] = [
    ...[...BYTES, "th"].map((text) => ({ text, kind: "normal" as const })),
    ...["<|im_start|>", "<|im_end|>"].map((text) => ({ text, kind: "control" as const })),
    ...says.map((text) =>
      family
        ? { text: [...Buffer.from(text)].map((byte) => BYTES[byte]).join(""), kind: "normal" as const }
        : { text, kind: "whole" as const },
    ),
  ];
  const liking = (next: number, last: number): number => {
    const planned = last > END ? (last + 1 < tokens.length ? last + 1 : END) : END + 1;
    if (next === planned) return 50;
    // A little noise breaks ties.
    return next > 256
      ? -50
      : (likes[String.fromCharCode(next)] ?? 0) + Math.sin(next * 7919 + last * 104_729);
  };
  const tensor = (
    name: string,
    shape: number[],
    at: (row: number, column: number) => number = () => 0,
  ): Tensor & { data: Buffer } => {
    const values = Float32Array.from({ length: shape[0] * (shape[1] ?? 1) }, (_, i) =>
      at(Math.floor(i / WIDTH), i % WIDTH),
    );
    return { name: `${name}.weight`, shape, type: "F32", data: Buffer.from(values.buffer) };
  };
  const path = join(folder, `${name}.gguf`);
  const model = {
    ...{
      layers: 1,
      context: 4096,
      width: WIDTH,
      hiddenWidth: 32,
      heads: 5,
      keyHeads: 1,
      epsilon: 1e-9,
      ropeBase: 1e4,
    },
    ...{ tokens, merges: ["t h"], bos: START, eos: END, template, family },
    tensors: [
      tensor("token_embd", [tokens.length, WIDTH], (token, column) => Number(token === column)),
      tensor("output_norm", [WIDTH], () => WIDTH ** -0.5),
      tensor("output", [tokens.length, WIDTH], liking),
      ...["attn_norm", "ffn_norm"].map((part) => tensor(`blk.0.${part}`, [WIDTH])),
      ...["attn_q", "attn_output"].map((part) => tensor(`blk.0.${part}`, [WIDTH, WIDTH])),
      ...["attn_k", "attn_v"].map((part) => tensor(`blk.0.${part}`, [WIDTH / 5, WIDTH])),
      ...["ffn_gate", "ffn_up"].map((part) => tensor(`blk.0.${part}`, [32, WIDTH])),
      tensor("blk.0.ffn_down", [WIDTH, 32]),
    ],
  };
  writeFileSync(path, Buffer.concat([ggufHeader(model), ...model.tensors.map(({ data }) => padded(data))]));
  return path;
}

/** The files of a toy in SmolLM2's format. It likes a quotation mark best, then "A", and then "U". */
export function toyCheckpoint() {
  const vocabulary = [...BYTES, "th", "<|im_start|>", "<|im_end|>"];
  // With one table for input and output, each token is as likely as its row is large.
  const sizes: Record<string, number> = { '"': 4, A: 3, U: 2 };
  const weights = (shape: number[], at: (row: number) => number = () => 0) => ({ shape, at });
  const layer = (names: string[], shape: number[]) =>
    names.map((name) => [`layers.0.${name}`, weights(shape)] as const);
  const tensors = [
    ["embed_tokens", weights([vocabulary.length, 32], (row) => sizes[vocabulary[row]] ?? 1)] as const,
    ["norm", weights([32], () => 1)] as const,
    ...layer(["input_layernorm", "post_attention_layernorm"], [32]),
    ...layer(
      ["q", "k", "v", "o", "gate", "up", "down"].map((name) => `${name}_proj`),
      [32, 32],
    ),
  ];
  const index: Record<string, object> = {};
  let data = Buffer.alloc(0);
  for (const [name, { shape, at }] of tensors) {
    const floats = Float32Array.from({ length: shape[0] * (shape[1] ?? 1) }, (_, i) => at(i >> 5));
    const bf16 = Buffer.from(Uint16Array.from(new Uint32Array(floats.buffer), (bits) => bits >> 16).buffer);
    index[`model.${name}.weight`] = {
      dtype: "BF16",
      shape,
      data_offsets: [data.length, data.length + bf16.length],
    };
    data = Buffer.concat([data, bf16]);
  }
  const header = Buffer.from(JSON.stringify(index));
  return {
    "config.json": JSON.stringify({
      ...{ num_hidden_layers: 1, max_position_embeddings: 4096, hidden_size: 32, intermediate_size: 32 },
      ...{ num_attention_heads: 1, num_key_value_heads: 1, rms_norm_eps: 1e-5, rope_theta: 1e4 },
      ...{ bos_token_id: START, eos_token_id: END },
    }),
    "tokenizer.json": JSON.stringify({
      added_tokens: [{ id: START }, { id: END }],
      model: { vocab: Object.fromEntries(vocabulary.map((text, id) => [text, id])), merges: ["t h"] },
    }),
    "tokenizer_config.json": JSON.stringify({ chat_template: CHAT_ML }),
    "model.safetensors": Buffer.concat([
      Buffer.from(BigUint64Array.of(BigInt(header.length)).buffer),
      header,
      data,
    ]),
  };
}
