import { SUBCLASS_DOC, type Signature } from "../schema/signature";

/** The doc comments of the classes through which `instance` inherits the method `name`, the base's nearest first. */
export function subclassDocs(instance: object, name: string, { classDoc }: Signature): string[] {
  const docs: string[] = [];
  for (let owner: object | null = instance; owner; owner = Object.getPrototypeOf(owner) as object | null) {
    // For a static method the chain is one of classes, and otherwise one of their prototypes.
    const type = typeof owner === "function" ? owner : owner.constructor;
    if (type && Object.hasOwn(type, SUBCLASS_DOC)) docs.unshift(Reflect.get(type, SUBCLASS_DOC) as string);
    if (owner !== instance && Object.hasOwn(owner, name)) break;
  }
  return docs.length === 0 ? docs : [...new Set(docs)].filter((doc) => doc !== classDoc);
}
