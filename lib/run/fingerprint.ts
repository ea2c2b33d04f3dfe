import { digest } from "../hash";

export { digest, newId } from "../hash";

/** Identifies types and not their descriptions, so that rewording a doc comment strands no paused run. */
export function fingerprint(types: unknown): string {
  return digest(
    JSON.stringify(types, (key, value: unknown) =>
      key === "description" && typeof value === "string" ? undefined : value,
    ),
  );
}
