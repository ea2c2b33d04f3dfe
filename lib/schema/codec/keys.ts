import { memo } from "../../memo";
import { IssueTree, showChoices } from "./issues";
import type { Fields } from "../json";
import { isRefusal, OMISSION } from "../reply/doubts";
import type { Property, Shape } from "./shape";

/** The same for `dryRun`, `dry_run` and `Dry-Run`. */
function foldKey(key: string): string {
  return key.toLowerCase().replace(/(?<=[^_ -])[_ -](?=[^_ -])/g, "");
}

/** A shape's properties by their folded keys. A key that two of them share leads to neither. */
const spellingsOf = memo((shape: Shape) => {
  const folded = new Map<string, Property | undefined>();
  for (const property of shape.properties.values()) {
    const spelling = foldKey(property.key);
    folded.set(spelling, folded.has(spelling) ? undefined : property);
  }
  return folded;
});

/** The one property that `key` names in another case. */
export function matchKeyLoosely(shape: Shape, key: string): Property | undefined {
  // In a dictionary every key is valid as it stands.
  const property = spellingsOf(shape).get(foldKey(key));
  return property?.required || !shape.schema.additionalProperties ? property : undefined;
}

/** Whether `json` has a key that an object of this shape declares, in any case. */
export function declaresSome(shape: Shape, json: Fields): boolean {
  return (
    shape.properties.size > 0 &&
    Object.keys(json).some((key) => shape.properties.has(key) || matchKeyLoosely(shape, key))
  );
}

/** Whether `json` has a list that this shape has no place for, as an envelope round the real items does. */
export function hasUndeclaredList(shape: Shape, json: Fields): boolean {
  return Object.entries(json).some(
    ([key, part]) =>
      Array.isArray(part) && part.length > 0 && !shape.child(key) && !matchKeyLoosely(shape, key),
  );
}

/** A JSON Schema that is silent on other keys allows them, but `dry` was surely meant to be `dryRun`. */
export function resemblesLacking(shape: Shape, key: string, lacking: Set<Property>): boolean {
  if (lacking.size === 0 || shape.schema.additionalProperties !== undefined || shape.patterns.length > 0)
    return false;
  const given = foldKey(key);
  return [...lacking].some((property) => {
    const declared = foldKey(property.key);
    return (
      Math.min(given.length, declared.length) > 2 && (declared.includes(given) || given.includes(declared))
    );
  });
}

/** Whether an undeclared key takes the answer back, as `"truncated": true` does. Dropping it would hide that. */
export function retractsAnswer(key: string, json: unknown): boolean {
  if (typeof json === "string" && /^(?:note|comment|remark|warning|message|disclaimer)s?$/i.test(key))
    return OMISSION.test(json) || isRefusal(json);
  const saysNothing = !json || (Array.isArray(json) && json.length === 0);
  return (
    !saysNothing &&
    /^(?:errors?|(?:is)?(?:truncated|incomplete|partial)|(?:has)?more|continued|\.\.\.|…)$/.test(foldKey(key))
  );
}

/** It counts double: a branch that knows the key is nearer, even if its value is wrong. */
export function unknownKey({ properties, patterns }: Shape): IssueTree {
  return new IssueTree(() => {
    const allowed = [
      showChoices(properties.keys()),
      ...patterns.map(([pattern]) => `keys that match /${pattern.source}/`),
    ];
    return `unknown key; expected ${allowed.filter(Boolean).join(", ") || "no keys"}`;
  }, 2);
}
