/** When a constructor returns an object, a subclass adds its fields to that object. */
class Returning {
  constructor(target: object) {
    return target;
  }
}

/**
 * A value that is kept on objects of our own making, and that no proxy trap can see. It is used like a `WeakMap`, but
 * there a value that refers to its key survives until a full garbage collection, and with it a whole run.
 */
export function hiddenField<V>(): {
  get(target: unknown): V | undefined;
  set(target: object, value: V): void;
} {
  return class Field extends Returning {
    #value: V | undefined;

    static get(target: unknown): V | undefined {
      return isObjectOrFunction(target) && #value in target ? target.#value : undefined;
    }

    /** Only once for each object. */
    static set(target: object, value: V): void {
      new Field(target).#value = value;
    }
  };
}

export function isObjectOrFunction(value: unknown): value is object {
  return typeof value === "function" || (typeof value === "object" && value !== null);
}
