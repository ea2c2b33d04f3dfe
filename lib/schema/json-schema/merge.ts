import type { Schema } from "../types";

/** Schemas in the wild hold patterns, such as `\-`, that only the older syntax takes. */
export function compilePattern(pattern: string): RegExp {
  try {
    return new RegExp(pattern, "u");
  } catch {
    return new RegExp(pattern);
  }
}

/** A pattern that matches the strings which both patterns match. */
function bothPatterns(first: string, second: string): string {
  const groups = compilePattern(`${first}|`).exec("")!.length - 1;
  // The groups of the first pattern shift the numbers that the second one's backreferences use.
  const shifted = second.replace(/\\(?:([1-9]\d*)|.)/g, (escape, group?: string) =>
    group ? `\\${Number(group) + groups}` : escape,
  );
  return `^(?=[\\s\\S]*?(?:${first}))[\\s\\S]*?(?:${shifted})`;
}

/** It works on decimal digits, so that 0.1 and 0.25 give exactly 0.5. */
function leastCommonMultiple(a: number, b: number): number {
  const decimals = (value: number): number => {
    const [digits, exponent] = value.toExponential().split("e") as [string, string];
    return (digits.split(".")[1]?.length ?? 0) - Number(exponent);
  };
  const places = Math.max(0, decimals(a), decimals(b));
  const [x, y] = [Math.round(a * 10 ** places), Math.round(b * 10 ** places)];
  const divisor = (m: number, n: number): number => (n > 0 ? divisor(n, m % n) : m);
  return Number(`${BigInt((x / divisor(x, y)) * y)}e-${places}`);
}

/** For each keyword, the setting that demands what two different settings do. */
const STRICTER: Record<string, (a: never, b: never) => unknown> = {
  minimum: Math.max,
  exclusiveMinimum: Math.max,
  minLength: Math.max,
  minItems: Math.max,
  minProperties: Math.max,
  maximum: Math.min,
  exclusiveMaximum: Math.min,
  maxLength: Math.min,
  maxItems: Math.min,
  maxProperties: Math.min,
  multipleOf: leastCommonMultiple,
  pattern: bothPatterns,
  uniqueItems: () => true,
  type: (a: string, b: string) => (a === "integer" && b === "number" ? a : b),
};

/**
 * Adds the keywords of `added` to those of `base`. A constraint that both have is never loosened: `multipleOf`
 * 5 and 2 give 10. Of any other keyword, such as `default` or `format`, the one in `added` is kept.
 */
export function mergeConstraints(base: Schema, added: Schema): Schema {
  const merged = { ...base, ...added };
  for (const keyword of Object.keys(added)) {
    const [a, b] = [base[keyword], added[keyword]];
    if (a === undefined || a === b || !Object.hasOwn(STRICTER, keyword)) continue;
    merged[keyword] = b === undefined ? a : STRICTER[keyword]!(a as never, b as never);
  }
  return merged;
}
