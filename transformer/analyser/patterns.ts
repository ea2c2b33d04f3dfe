import { ts } from "../compiler";
import { SignatureError } from "./signature-error";

// Every pattern is read with the u flag.
const ANYTHING = "[\\s\\S]*";
export const INTEGER = "-?\\d+";
export const NUMBER = `${INTEGER}(?:\\.\\d+)?(?:[eE][+-]?\\d+)?`;

const CASES: Record<string, string> = {
  Uppercase: "\\P{Ll}*",
  Lowercase: "\\P{Lu}*",
  Capitalize: `(?:\\P{Ll}${ANYTHING})?`,
  Uncapitalize: `(?:\\P{Lu}${ANYTHING})?`,
};

/** The unanchored pattern of the text that a template literal, or one of its placeholders, stands for. */
export function patternOf(type: ts.Type): string {
  if (type.isIntersection())
    return patternOf(type.types.find(({ flags }) => !(flags & ts.TypeFlags.Object))!);
  if (type.isStringLiteral()) return escape(type.value);
  if (type.flags & ts.TypeFlags.Number) return NUMBER;
  if (type.flags & ts.TypeFlags.BigInt) return INTEGER;
  if (type.flags & (ts.TypeFlags.String | ts.TypeFlags.Any)) return ANYTHING;
  if (type.flags & ts.TypeFlags.TemplateLiteral) {
    const { texts, types } = type as ts.TemplateLiteralType;
    return texts.map((text, index) => escape(text) + (types[index] ? patternOf(types[index]) : "")).join("");
  }
  if (type.flags & ts.TypeFlags.StringMapping) {
    const inner = patternOf((type as ts.StringMappingType).type);
    return inner === ANYTHING ? CASES[type.symbol.name]! : inner;
  }
  throw new SignatureError("is a template literal with an open type parameter", "Use a concrete type");
}

function escape(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
