import { memo } from "../../memo";
import { IssueTree, mismatch, showChoices } from "./issues";
import { builtinName, canonical, type Fields } from "../json";
import { coerce } from "./scalars";
import type { Shape } from "./shape";

/** A union's branches, sorted so that most values need to try only one. */
interface UnionPlan {
  /** Those that convert nothing come first, so `string | Date` leaves a string alone. */
  scalars: Shape[];
  arrays: Shape[];
  objects: Shape[];
  unknown: Shape | undefined;
  /** A literal property that every object requires, and the objects that each of its values allows. */
  tag: { key: string; branches: Map<unknown, Shape[]> } | undefined;
}

const CONVERTED = new Set(["date", "bigint", "undefined", "media"]);

export const planOf = memo((union: Shape): UnionPlan => {
  const ofKind = (kind: string): Shape[] => union.branches.filter((branch) => branch.kind === kind);
  const objects = ofKind("object");
  const scalars = union.branches
    .filter(({ kind }) => kind !== "array" && kind !== "object")
    .sort((a, b) => Number(CONVERTED.has(a.kind)) - Number(CONVERTED.has(b.kind)));
  return { scalars, arrays: ofKind("array"), objects, unknown: ofKind("unknown")[0], tag: tagOf(objects) };
});

function tagOf(objects: Shape[]): UnionPlan["tag"] {
  let best: UnionPlan["tag"];
  for (const key of objects.length > 1 ? objects[0]!.properties.keys() : []) {
    const tags = objects.map((object) => object.properties.get(key));
    if (!tags.every((tag) => tag?.required && tag.shape.literals)) continue;
    const branches = new Map<unknown, Shape[]>();
    objects.forEach((object, index) => {
      for (const value of tags[index]!.shape.literals!)
        branches.set(value, [...(branches.get(value) ?? []), object]);
    });
    if (branches.size > (best?.branches.size ?? 0)) best = { key, branches };
  }
  return best;
}

/** The objects that `value` may be, going by its tag; or the failure of a tag that none of them has. */
export function taggedBranches({ objects, tag }: UnionPlan, value: Fields): Shape[] | IssueTree {
  const given = tag && value[tag.key];
  if (!tag || given === undefined) return objects;
  const exact = tag.branches.get(given);
  if (exact) return exact;
  const near = objects.filter((object) => coerce(object.child(tag.key)!, given) !== undefined);
  if (near.length > 0) return near;
  return new IssueTree().add(tag.key, mismatch(`one of ${showChoices(tag.branches.keys())}`, given));
}

/** Of the failures of several branches, the one that came nearest. */
export function nearest(failures: IssueTree[]): IssueTree {
  return failures.reduce((best, failure) => (failure.distance < best.distance ? failure : best));
}

/** What each union made of each container. Without it, nested unions take exponential time. */
export class UnionMemo<T> {
  private readonly byUnion = new Map<Shape, Map<unknown, T>>();

  of(union: Shape): Map<unknown, T> {
    let results = this.byUnion.get(union);
    if (!results) this.byUnion.set(union, (results = new Map()));
    return results;
  }
}

/** Rival readings share the parts that the memo gave them, which are then not compared again. */
export function isSame(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  const name = builtinName(a);
  if (name !== builtinName(b)) return false;
  if (name === "Set" || name === "Map")
    return isSame([...(a as Iterable<unknown>)], [...(b as Iterable<unknown>)]);
  if (name !== "Object" && name !== "Array") return canonical(a) === canonical(b);
  const keys = Object.keys(a as Fields);
  return (
    keys.length === Object.keys(b as Fields).length &&
    keys.every((key) => isSame((a as Fields)[key], (b as Fields)[key]))
  );
}
