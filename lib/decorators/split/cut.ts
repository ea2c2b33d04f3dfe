/** A part of a text, as the offsets of its first character and of the one after its last. */
export type Range = [start: number, end: number];

/** Where a text can be cut, the best first: between paragraphs, lines, sentences and words. A match ends at the cut. */
const BOUNDARIES = [/\n[ \t\r]*\n/g, /\n/g, /[.!?]["'”’)]*\s+|[。！？]/g, /\s+/g];

const OVERLAP_SHARE = 0.1;
const MAX_OVERLAP_CHARS = 2_000;

/** The first or last boundary of the best kind strictly between two offsets. Failing any, the offset on that side. */
function boundary(text: string, from: number, to: number, side: "first" | "last"): number {
  const stretch = text.slice(from, to);
  for (const pattern of BOUNDARIES) {
    const cuts = Array.from(stretch.matchAll(pattern), (match) => from + match.index + match[0].length);
    const cut = cuts.filter((at) => at < to).at(side === "first" ? 0 : -1);
    if (cut !== undefined) return cut;
  }
  const at = side === "first" ? from : to;
  return /[\udc00-\udfff]/.test(text[at] ?? "") ? at - 1 : at;
}

/**
 * Divides a range into parts of about equal length, at most `maxChars`. With `overlaps`, each repeats the end of the
 * one before it.
 */
export function cutText(text: string, [from, to]: Range, maxChars: number, overlaps: boolean): Range[] {
  const slack = Math.min(MAX_OVERLAP_CHARS, Math.floor(maxChars * OVERLAP_SHARE));
  const overlap = overlaps ? slack : 0;
  const parts: Range[] = [];
  let start = from;
  while (to - start > maxChars) {
    const count = Math.ceil((to - start - overlap) / (maxChars - slack));
    const length = Math.min(maxChars, Math.ceil((to - start) / count) + slack + overlap);
    const end = boundary(text, start + Math.floor(length * 0.75), start + length, "last");
    parts.push([start, end]);
    start = overlaps ? boundary(text, end - overlap, end, "first") : end;
  }
  return [...parts, [start, to]];
}
