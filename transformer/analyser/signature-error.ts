/** The most characters of a path that an error shows. */
const MAX_PATH = 80;

/** Why a method cannot be compiled. It becomes a `Problem` at the parameter or result that was being read. */
export class SignatureError extends Error {
  /** The way from that parameter or result to the fault, such as `[".items", "[]", ".onDone"]`. */
  readonly steps: string[] = [];
  /** The outermost property on that way which a package declares, if a package also declares the innermost. */
  #packageProperty: string | undefined;
  #isInUserCode = false;

  constructor(
    /** Continues a sentence whose subject is the place: "is a function, which…". */
    private readonly fault: string,
    private readonly fix: string,
    /** Whether the user can follow `fix` even when the fault is in a package. */
    private readonly fixesPackage = false,
  ) {
    super(`${fault}. ${fix}.`);
  }

  /** Notes a property that holds the fault. Properties are noted from the innermost outwards. */
  passThrough(property: string, isUsers: boolean): void {
    if (!isUsers && !this.#isInUserCode) this.#packageProperty = property;
    this.#isInUserCode ||= isUsers;
  }

  /** The error's text. `parameter` is undefined for the result. */
  explain(parameter: string | undefined): string {
    const path = shortPath(this.steps);
    const place = parameter ? `parameter "${parameter}${path}"` : path ? `"result${path}"` : "the result";
    if (this.#packageProperty === undefined || this.fixesPackage) return `${place} ${this.message}`;
    const fix = `leave out "${this.#packageProperty}" with Omit, or choose the properties that you need with Pick`;
    return `${place} ${this.fault}. A package or a generated file declares it, so ${fix}.`;
  }
}

/** Runs `read`, and adds `step` to the path of a `SignatureError` that it throws. */
export function within<T>(step: string, read: () => T, note?: (error: SignatureError) => void): T {
  try {
    return read();
  } catch (error) {
    if (error instanceof SignatureError) {
      error.steps.unshift(step);
      note?.(error);
    }
    throw error;
  }
}

/** A long path loses its middle: the first step says what to leave out, and the last ones what is wrong. */
function shortPath([first = "", ...rest]: string[]): string {
  let kept = rest;
  while (kept.length > 1 && (first + kept.join("")).length > MAX_PATH) kept = kept.slice(1);
  return first + (kept.length < rest.length ? "…" : "") + kept.join("");
}
