import { ts } from "../compiler";
import { type Comment, commentsOf, isCommentedOut } from "./comments";
import { isUserCode } from "./ownership";

export interface Doc {
  text: string;
  /** The constraint tags, and `@default`. */
  tags: { name: string; value: string }[];
  /** Whether the user wrote the comment. Only then is its `@default` filled in. */
  isUsers: boolean;
  /** Whether a tag that does not fit is an error. In a package, which the user cannot correct, it is skipped. */
  strict: boolean;
  /** A constraint tag that stands where tags are not read. It is a compile error, since it looks like a check. */
  misplaced?: { name: string; place: "plain comment" | "trailing comment" };
}

/** A method's comment. A constraint tag belongs to the `@param` or `@returns` before it. */
export interface MethodDoc extends Doc {
  parameters: Map<string, Doc>;
  returns?: Doc;
}

/** The keyword of each constraint tag, by its name in lower case. */
const CONSTRAINTS = new Map([
  ...`minimum maximum exclusiveMinimum exclusiveMaximum multipleOf integer minLength maxLength pattern format
    minItems maxItems uniqueItems default`
    .split(/\s+/)
    .map((name) => [name.toLowerCase(), name] as const),
  ["defaultvalue", "default"],
]);
const constraintOf = (tag: string): string | undefined => CONSTRAINTS.get(tag.toLowerCase());

// Tags for other tools. Any other `@word` is part of the prompt, as in "Copy @alice in".
/** These take no text, so the words after one are for the model. */
const MARKER_TAGS =
  /^(alpha|beta|constant|enum|experimental|hidden|inheritDoc|internal|override|private|protected|public|readonly|sealed|type|virtual)$/i;
/** These take a line of text, which is left out. */
const NOTE_TAGS =
  /^(author|category|copyright|group|license|see|since|template|throws|todo|typeParam|version)$/i;
/** The whole section is left out. */
const PRIVATE_TAG = /^privateRemarks$/i;

/** Tags whose text is for the model, and the label that it gets. */
const PROSE_TAGS = new Map([
  ["description", ""],
  ["remarks", ""],
  ["summary", ""],
  ["example", "Example: "],
  ["deprecated", "Deprecated: "],
]);

/** Matches code, in which nothing is a tag, or else a tag. */
const TOKEN = /```[^]*?```|`[^`\n]*`|(?<=^|\s)@(\w+):?(?=\s|$)/g;

const docs = new WeakMap<ts.Node, MethodDoc>();

/** Reads a declaration's comment from the source text, since the compiler would cut it short at the first `@word`. */
export function docOf(node: ts.Node): MethodDoc {
  if (!docs.has(node)) docs.set(node, readDoc(node));
  return docs.get(node)!;
}

export function paragraphs(...texts: (string | undefined)[]): string {
  return [...new Set(texts.filter(Boolean))].join("\n\n");
}

function readDoc(node: ts.Node): MethodDoc {
  const isUsers = isUserCode(node);
  const doc: MethodDoc = { ...emptyDoc(isUsers), parameters: new Map() };
  const comments = commentsOf(node);
  const hasParameters = ts.isFunctionLike(node) && !ts.isAccessor(node);
  for (const { text, isDoc } of comments) if (isDoc) addComment(doc, withPlainLinks(text), hasParameters);
  const misplaced = isUsers ? misplacedTag(comments) : undefined;
  return misplaced ? { ...doc, misplaced } : doc;
}

function emptyDoc(isUsers: boolean): Doc {
  return { text: "", tags: [], isUsers, strict: isUsers };
}

function addComment(doc: MethodDoc, comment: string, hasParameters: boolean): void {
  // What the constraint tags apply to.
  let subject: Doc = doc;
  for (const { tag, text } of sections(comment)) {
    const constraint = tag && constraintOf(tag);
    if (constraint) {
      const [value, prose] = splitValue(constraint, text);
      subject.tags.push({ name: constraint, value });
      addText(subject, prose);
    } else if (tag === "param") {
      const [, name = "", rest = ""] =
        /^(?:\{.*?\}\s+)?\[?([^\s\]=:]+)\S*\s*(?:-\s+)?([^]*)/.exec(text) ?? [];
      if (hasParameters)
        doc.parameters.set(name, (subject = doc.parameters.get(name) ?? emptyDoc(doc.isUsers)));
      addText(subject, hasParameters ? rest : rest && `${name}: ${rest}`);
    } else if (tag === "returns" || tag === "return") {
      if (hasParameters) subject = doc.returns ??= emptyDoc(doc.isUsers);
      addText(subject, text.replace(/^(?:\{[^"]*?\}(?:\s+|$))?(?:-\s+)?/, ""));
    } else addText(doc, proseOf(tag, text));
  }
}

function addText(doc: Doc, text: string): void {
  doc.text = paragraphs(doc.text, text.trim());
}

/** The words of a section that are for the model. */
function proseOf(tag: string | undefined, text: string): string {
  if (tag === undefined) return text;
  if (PRIVATE_TAG.test(tag)) return "";
  if (MARKER_TAGS.test(tag)) return text.replace(/^\{.*\}/, "");
  if (NOTE_TAGS.test(tag)) return afterNote(text);
  return PROSE_TAGS.get(tag) + text.trimStart();
}

/** What follows a tag's own note. The note is one line, and any more that are indented or start in mid-sentence. */
export function afterNote(text: string): string {
  return text.replace(/^.*(?:\n(?:[ \t]+\S|\p{Ll}).*)*/u, "").trim();
}

/** Separates a constraint's value, which must be on the line of its tag, from the words after it. */
function splitValue(constraint: string, text: string): [value: string, prose: string] {
  const line = text.split("\n")[0]!.trimEnd();
  let value = /^\S*/.exec(line)![0];
  if (constraint === "integer" || constraint === "uniqueItems")
    value = /^(true|false)$/.test(value) ? value : "";
  else if (constraint === "default") value = line;
  // A pattern may hold spaces. It ends early only at a closing quote, or at a `$`, after which nothing could match.
  else if (constraint === "pattern")
    value = /^(?:".*"|.*?[^\\[]\$\/?)(?=\s+[\p{L}(-])/u.exec(line)?.[0] ?? line;
  return [value, text.slice(value.length).replace(/^[ \t]*-[ \t]/, "")];
}

function misplacedTag(comments: Comment[]): Doc["misplaced"] {
  const isCode = isCommentedOut(comments.filter(({ isDoc }) => !isDoc));
  for (const { text, isDoc, isTrailing } of comments) {
    if (isDoc ? !isTrailing : isCode) continue;
    for (const section of sections(text)) {
      const name = section.tag && constraintOf(section.tag);
      // Without a value it is not a constraint: `// @format` alone is for Prettier.
      if (name && (section.text || name === "integer" || name === "uniqueItems"))
        return { name, place: isDoc ? "trailing comment" : "plain comment" };
    }
  }
  return undefined;
}

/** Splits a comment at its tags. The first section has none. */
function sections(comment: string): { tag: string | undefined; text: string }[] {
  const found = [];
  let tag: string | undefined;
  let start = 0;
  for (const { 0: token, 1: name, index } of comment.matchAll(TOKEN)) {
    if (name === undefined) continue;
    const startsLine = /(^|\n)[ \t]*$/.test(comment.slice(Math.max(0, index - 40), index));
    const isBlockTag =
      PROSE_TAGS.has(name) || [MARKER_TAGS, NOTE_TAGS, PRIVATE_TAG].some((tags) => tags.test(name));
    if (!constraintOf(name) && !/^(param|returns?)$/.test(name) && !(startsLine && isBlockTag)) continue;
    found.push({ tag, text: comment.slice(start, index) });
    tag = name;
    start = index + token.length;
  }
  found.push({ tag, text: comment.slice(start) });
  return found.map(({ tag, text }) => ({
    tag,
    text: text.trimEnd().replace(/^(param|returns?)$/.test(tag ?? "") ? /^\s+/ : /^[ \t]+/, ""),
  }));
}

/** `{@link Order the order}` becomes "the order". An address stays beside its label. */
function withPlainLinks(comment: string): string {
  return comment.replace(
    /\{@link(?:code|plain)?\s+([^\s|}]+)[\s|]*([^}]*)\}/g,
    (_, target: string, label: string) =>
      label && target.includes("://") ? `${label} (${target})` : label || target,
  );
}
