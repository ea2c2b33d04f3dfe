// Finds the comments that belong to a declaration. docs.ts reads what they say.
import { ts } from "../compiler";

export interface Comment {
  /** Without its delimiters, or the `*` that starts each line. */
  text: string;
  /** Whether it opens with two asterisks. */
  isDoc: boolean;
  /** Whether it follows the declaration on its line, as in `age: number; // In years.` */
  isTrailing: boolean;
}

const BLANK_LINE = /\n[ \t\r]*\n/;

/** Comments that are addressed to other tools or to programmers, and banners such as `// --- Orders ---`. */
const NOT_A_DESCRIPTION =
  /^\s*(?:@ts-|eslint|oxlint|tslint|(?:prettier|biome|deno-lint|deno-fmt|dprint)-ignore|(?:istanbul|c8|v8) ignore|c[sS]pell|noinspection|#?(?:end)?region\b|TODO|FIXME|HACK|XXX|NOTE\b|\P{L}{3}|\P{L}*$)/u;

/** The comments before a declaration, among its decorators and after it on its line, in the order written. */
export function commentsOf(node: ts.Node): Comment[] {
  const { text } = node.getSourceFile();
  const decorators = (ts.canHaveDecorators(node) && ts.getDecorators(node)) || [];
  const before = [
    ...attached(rangesAboveOperator(node, text), node.pos, text),
    ...attached(rangesBefore(node.pos, text), node.getStart(), text),
    ...decorators.flatMap(({ end }) => rangesAround(end, text)),
  ];
  return [
    ...before.map((range) => commentAt(range, text, false)),
    ...rangesAfter(node, text).map((range) => commentAt(range, text, true)),
  ];
}

/** Whether a `//` or plain block comment seems to say what the declaration is for. */
export function hasPlainDescription(node: ts.Node): boolean {
  const plain = commentsOf(node).filter(({ isDoc, isTrailing }) => !isDoc && !isTrailing);
  // The lines after a note such as `// TODO: …` continue it.
  return plain.length > 0 && !NOT_A_DESCRIPTION.test(plain[0]!.text) && !isCommentedOut(plain);
}

/** Whether plain comments hold code that has been switched off, along with its doc comment or decorator. */
export function isCommentedOut(comments: Comment[]): boolean {
  return comments.some(({ text }) => /\/\*\*|^\s*@\w+\(/.test(text));
}

function rangesAround(position: number, text: string): ts.CommentRange[] {
  const trailing = position > 0 ? ts.getTrailingCommentRanges(text, position) : undefined;
  return [...(trailing ?? []), ...(ts.getLeadingCommentRanges(text, position) ?? [])];
}

/** A comment that ends the line before is about what it follows. */
function rangesBefore(position: number, text: string): ts.CommentRange[] {
  const onSameLine = position > 0 ? (ts.getTrailingCommentRanges(text, position) ?? []) : [];
  const opensList = /[{(=:]/.test(text[position - 1] ?? "");
  const isOurs = (range: ts.CommentRange): boolean =>
    !endsLine(onSameLine.at(-1)!.end, text) || (opensList && isDocAt(range, text));
  return [...onSameLine.filter(isOurs), ...(ts.getLeadingCommentRanges(text, position) ?? [])];
}

/** The comment of a union's member usually stands on the line above its `|`. */
function rangesAboveOperator(node: ts.Node, text: string): ts.CommentRange[] {
  const union = node.parent as ts.Node | undefined;
  if (!union || !ts.isUnionTypeNode(union) || node.pos === union.pos) return [];
  const previous = union.types[union.types.indexOf(node as ts.TypeNode) - 1];
  return previous ? (ts.getLeadingCommentRanges(text, previous.end) ?? []) : rangesBefore(union.pos, text);
}

/**
 * Of the comments before `end`, the last doc comment and those that are joined to it or to the declaration.
 * Others, beyond a blank line, are headings or licences.
 */
function attached(ranges: ts.CommentRange[], end: number, text: string): ts.CommentRange[] {
  const isJoined = (index: number): boolean =>
    !BLANK_LINE.test(text.slice(ranges[index]!.end, ranges[index + 1]?.pos ?? end));
  const lastDoc = ranges.findLastIndex((range) => isDocAt(range, text));
  let firstDoc = lastDoc;
  while (firstDoc > 0 && isDocAt(ranges[firstDoc - 1]!, text) && isJoined(firstDoc - 1)) firstDoc--;
  let firstJoined = ranges.length;
  while (firstJoined > 0 && isJoined(firstJoined - 1)) firstJoined--;
  return ranges.filter((range, index) => index >= (isDocAt(range, text) ? firstDoc : firstJoined));
}

/** The comments just before a declaration's `;` or `,`, and those after it that no other declaration follows. */
function rangesAfter(node: ts.Node, text: string): ts.CommentRange[] {
  if (ts.isClassLike(node) || ts.isInterfaceDeclaration(node)) return [];
  const end = /[;,]/.test(text[node.end - 1]!) ? endBeforeSeparator(node) : node.end;
  const inner = ts.getTrailingCommentRanges(text, end) ?? [];
  const innerEnd = inner.at(-1)?.end ?? end;
  const separator = /^[ \t]*[;,]/.exec(text.slice(innerEnd, innerEnd + 40));
  // What ends a union belongs to its last member if that has a line of its own, and otherwise to the declaration.
  const isLastMember = ts.isUnionTypeNode(node.parent) && node.end === node.parent.end;
  if (isLastMember && !startsLine(node, text)) return [];
  const { type } = node as { type?: ts.TypeNode };
  if (type?.end === end && ts.isUnionTypeNode(type) && startsLine(type.types.at(-1)!, text)) return [];
  if (!separator) return inner;
  const outer = ts.getTrailingCommentRanges(text, innerEnd + separator[0].length) ?? [];
  return outer.length > 0 && endsLine(outer.at(-1)!.end, text) ? [...inner, ...outer] : inner;
}

function endBeforeSeparator(node: ts.Node): number {
  let end = node.end;
  ts.forEachChild(node, (child) => void (end = child.end));
  return end;
}

function startsLine(member: ts.Node, text: string): boolean {
  return /\n[ \t]*\|$/.test(text.slice(Math.max(0, member.pos - 200), member.pos));
}

/** Whether only a line break or a closing bracket follows. */
function endsLine(position: number, text: string): boolean {
  return /^[ \t]*(?:[\r\n})]|$)/.test(text.slice(position, position + 200));
}

function isDocAt({ pos, end }: ts.CommentRange, text: string): boolean {
  return text.startsWith("/**", pos) && end - pos > "/**/".length;
}

function commentAt(range: ts.CommentRange, source: string, isTrailing: boolean): Comment {
  const isDoc = isDocAt(range, source);
  const isBlock = range.kind === ts.SyntaxKind.MultiLineCommentTrivia;
  const text = source
    .slice(range.pos + (isDoc ? 3 : 2), range.end - (isBlock ? 2 : 0))
    .replace(/\r\n?/g, "\n")
    .replace(/\n[ \t]*(?:\* ?)?/g, "\n")
    .replace(/(?<=\s)\*+$/, "");
  return { text, isDoc, isTrailing };
}
