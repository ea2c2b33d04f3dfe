import { LlmethodError } from "../../errors";
import { Intersection } from "../json-schema/intersect";
import { joinPath } from "./issues";
import { readJson } from "../reply/read";
import { resolve, shapeOf, type Shape } from "./shape";
import type { Checked, Encoded, Schema, UserSchema } from "../types";
import { userType, type UserType } from "../json-schema/user-schema";
import { TypeCodec } from "./value";
import { plainSchema } from "../json-schema/wire";

/**
 * A declared type and a run-time schema at once. Their intersection goes to the model and guides repairs;
 * then each of the two judges the repaired JSON for itself.
 */
export class NarrowedCodec extends TypeCodec {
  private madeJsonShape: Shape | undefined;

  private constructor(
    schema: Schema,
    private readonly declared: TypeCodec,
    private readonly verify: (json: unknown) => Promise<Checked>,
  ) {
    super({ schema, classes: declared.type.classes });
  }

  static of(declared: TypeCodec, narrow: UserSchema): NarrowedCodec {
    const { $defs: declaredDefs, ...declaredRoot } = declared.type.schema;
    const user = userType(narrow, declared.shape.kind === "unknown" ? {} : { narrows: declared.type.schema });
    const { $defs: userDefs, ...userRoot } = user.normal;
    const $defs = { ...declaredDefs, ...userDefs };
    checkProperties(declaredRoot, userRoot, $defs, "");
    const both = new Intersection($defs).of(declaredRoot, userRoot);
    if (!both) {
      throw new LlmethodError(
        "setup",
        "No value fits both `returns` and the declared result type. `returns` describes the result itself, and can only narrow that type.",
      );
    }
    return new NarrowedCodec({ ...both, $defs }, declared, verifier(user));
  }

  /** What repairs aim at: the intersection as plain JSON, with no dates or classes yet. */
  get jsonShape(): Shape {
    return (this.madeJsonShape ??= shapeOf({ schema: plainSchema(this.type.schema) }));
  }

  /** Takes what was decoded by `jsonShape`. */
  async finish(repaired: Checked): Promise<Checked> {
    if (!repaired.ok) return repaired;
    const verified = await this.verify(repaired.value);
    return !verified.ok || this.declared.shape.kind === "unknown"
      ? verified
      : this.declared.decode(repaired.value);
  }

  override async decode(json: unknown): Promise<Checked> {
    return this.finish(await readJson({ shape: this.jsonShape, repair: "result" }, json));
  }

  override restore(encoded: Encoded): Checked {
    return this.declared.restore(encoded);
  }

  /** The codec of a list's items. Each is judged as a list of one, less the rules on the list as a whole. */
  items(schema: Schema, declared: TypeCodec): NarrowedCodec {
    return new NarrowedCodec(schema, declared, async (json) => {
      const list = await this.verify([json]);
      if (list.ok) return { ok: true, value: Array.isArray(list.value) ? list.value[0] : json };
      const issues = list.issues
        .filter(({ path }) => path.startsWith("[0]"))
        .map(({ path, message }) => ({ path: path.replace(/^\[0\]\.?/, ""), message }));
      return issues.length > 0 ? { ok: false, issues, value: json } : { ok: true, value: json };
    });
  }
}

/** A misspelt property would narrow nothing. `seen` ends the walk through a recursive schema. */
function checkProperties(
  declared: Schema,
  user: Schema,
  defs: Schema["$defs"],
  path: string,
  seen = new Set<Schema>(),
): void {
  if (seen.has(user)) return;
  seen.add(user);
  const [type, narrow] = [resolve(declared, defs), resolve(user, defs)];
  if (typeof type.items === "object" && typeof narrow.items === "object") {
    checkProperties(type.items, narrow.items, defs, `${path}[]`, seen);
  }
  if (!type.properties) return;
  for (const [key, property] of Object.entries(narrow.properties ?? {})) {
    const place = joinPath(path, key);
    if (Object.hasOwn(type.properties, key))
      checkProperties(type.properties[key]!, property, defs, place, seen);
    else if (type.additionalProperties === false && !type.patternProperties) {
      const known = Object.keys(type.properties).join(", ");
      throw new LlmethodError(
        "setup",
        `\`returns\` names ${place}, which the declared result type lacks. It has: ${known}.`,
      );
    }
  }
}

function verifier(user: UserType): (json: unknown) => Promise<Checked> {
  const own = new TypeCodec({ schema: user.normal });
  return async (json) => {
    const fits = own.check(json);
    return fits.ok ? user.verify(json) : fits;
  };
}
