import type { LlamaModel, Token } from "node-llama-cpp" with { "resolution-mode": "import" };

/** A byte-level vocabulary writes a printable byte as itself, and the others, in order, from U+0100 on. */
const UNPRINTABLE = Array.from({ length: 256 }, (_, byte) => byte).filter(
  (byte) => byte <= 32 || (byte >= 127 && byte <= 160) || byte === 173,
);

function byteOf(character: string): number {
  const code = character.codePointAt(0)!;
  return UNPRINTABLE[code - 256] ?? code;
}

/**
 * The exact text of tokens that follow `before`. For byte-level tokenizers such as Llama 3's, llama.cpp would
 * tidy away the space before a punctuation mark, and make `cat./a` of `cat ./a`.
 */
export function textOf(model: LlamaModel, tokens: Token[], before: Token[]): string {
  const { model: kind, tokens: vocabulary } = model.fileInfo.metadata.tokenizer.ggml;
  if (kind !== "gpt2") return model.detokenize(tokens, true, before);
  const pieces = tokens.map((token) => {
    const { normal, control, userDefined } = model.getTokenAttributes(token);
    const written = vocabulary[token]!;
    return normal
      ? Buffer.from([...written].map(byteOf))
      : Buffer.from(control || userDefined ? written : "");
  });
  return Buffer.concat(pieces).toString();
}
