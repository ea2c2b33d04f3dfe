import { memo } from "../../memo";
import type { Shape } from "./shape";

/** The names that a type uses, at any depth. */
interface Vocabulary {
  keys: Set<string>;
  /** Its string literals, in lower case. */
  labels: Set<string>;
  hasMap: boolean;
}

export const vocabularyOf = memo((root: Shape): Vocabulary => {
  const vocabulary: Vocabulary = { keys: new Set(), labels: new Set(), hasMap: false };
  // A set visits what is added while it is iterated, and each member once.
  const shapes = new Set([root]);
  for (const { literals, properties, branches, prefix, rest, patterns, kind, isCollection } of shapes) {
    vocabulary.hasMap ||= kind === "object" && isCollection;
    for (const literal of literals ?? [])
      if (typeof literal === "string") vocabulary.labels.add(literal.toLowerCase());
    for (const { key, shape } of properties.values()) {
      vocabulary.keys.add(key);
      shapes.add(shape);
    }
    for (const shape of [...branches, ...prefix, ...patterns.map(([, value]) => value)]) shapes.add(shape);
    if (rest) shapes.add(rest);
  }
  return vocabulary;
});
