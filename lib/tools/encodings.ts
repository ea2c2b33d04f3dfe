/** How to find text that may be in one encoding, and each thing that it could mean. */
interface Encoding {
  pattern: RegExp;
  decode(text: string): string[];
}

/** Other characters may come just before the encoded part, so decoding is tried from each of the first few. */
function fromEachOffset(text: string, encoding: "base64" | "hex"): string[] {
  const offsets = encoding === "hex" ? [0, 1] : [0, 1, 2, 3];
  return offsets.map((offset) => Buffer.from(text.slice(offset), encoding).toString());
}

const fromHex = (text: string): string[] => fromEachOffset(text.replace(/\\x|[^\da-f]/gi, ""), "hex");

/** The output of `xxd`, `hexdump -C` and `od`: each line has an offset and 16 bytes, as hex or as spaced characters. */
function fromDump(dump: string): string[] {
  const lines = dump.split("\n").map((line) => line.replace(/^\S+|\s/g, ""));
  return [lines.join(""), ...fromHex(lines.map((line) => line.slice(0, 32)).join(""))];
}

function fromPercent(text: string): string[] {
  if (!/[%+]/.test(text)) return [];
  const decodeBytes = (bytes: string): string => Buffer.from(bytes.replaceAll("%", ""), "hex").toString();
  return [text, text.replaceAll("+", " ")].map((each) =>
    each.replace(/(?:%[\da-f]{2}){1,9999}/gi, decodeBytes),
  );
}

// Every repetition has a bound, or a long text would overflow the regex engine's stack. A longer stretch is read in parts.
const ENCODINGS: Encoding[] = [
  { pattern: /(?:^[\da-f]{6,8}:? .{1,200}$\n?){1,20000}(?<!\n)/gm, decode: fromDump },
  { pattern: /\b[\da-f]{2}[\da-f\s:]{13,999999}[\da-f]\b|(?:\\x[\da-f]{2}){8,99999}/gi, decode: fromHex },
  // Base64, in either alphabet. Programs wrap it at 60 to 80 columns.
  {
    pattern: /(?:[\w+/-]{60,80}\r?\n){1,20000}[\w+/-]{1,999999}={0,2}|[\w+/-]{11,999999}={0,2}/g,
    decode: (text) => fromEachOffset(text.replace(/\s/g, ""), "base64"),
  },
  { pattern: /[\w.~%+*!()/-]{1,999999}/g, decode: fromPercent },
];

/** Replaces each stretch of base64, hex or URL encoding whose decoded text satisfies `isSecret`. */
export function replaceEncoded(text: string, isSecret: (decoded: string) => boolean, by: string): string {
  return ENCODINGS.reduce(
    (result, { pattern, decode }) =>
      result.replace(pattern, (found) => (decode(found).some(isSecret) ? by : found)),
    text,
  );
}
