/** Q8_0 stores weights in blocks of 32: a 16-bit scale, and then one signed byte for each weight. */
const BLOCK = 32;
const BLOCK_BYTES = 2 + BLOCK;

/** A BF16 number is the upper half of a 32-bit float. */
export function fromBf16(data: Buffer): Float32Array {
  const halves = new Uint16Array(data.buffer, data.byteOffset, data.length / 2);
  const bits = new Uint32Array(halves.length);
  for (let index = 0; index < halves.length; index++) bits[index] = halves[index] << 16;
  return new Float32Array(bits.buffer);
}

/** The bits of the nearest 16-bit float to a number that is not negative. */
function toFloat16(value: number): number {
  const exponent = Math.max(Math.floor(Math.log2(value)), -14);
  return (exponent + 14) * 1024 + Math.round(value * 2 ** (10 - exponent));
}

export function toQ8(weights: Float32Array): Buffer {
  const data = Buffer.alloc((weights.length / BLOCK) * BLOCK_BYTES);
  for (let from = 0, to = 0; from < weights.length; from += BLOCK, to += BLOCK_BYTES) {
    let largest = 0;
    for (let index = 0; index < BLOCK; index++) largest = Math.max(largest, Math.abs(weights[from + index]));
    data.writeUInt16LE(toFloat16(largest / 127), to);
    const factor = largest && 127 / largest;
    for (let index = 0; index < BLOCK; index++) {
      data[to + 2 + index] = Math.floor(weights[from + index] * factor + 0.5);
    }
  }
  return data;
}
