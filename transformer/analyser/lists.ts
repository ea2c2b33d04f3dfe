// Tuples, and what an intersection adds to a list.
import type { Schema } from "../../lib/schema/types";
import { ts } from "../compiler";
import type { SchemaBuilder } from "./builder";
import { docOf } from "./docs";
import { SignatureError, within } from "./signature-error";
import { syntaxAt, type TypeSyntax } from "./syntax";
import { annotate, describe } from "./tags";

export function tupleSchema(
  builder: SchemaBuilder,
  type: ts.TupleTypeReference,
  syntax: TypeSyntax | undefined,
): Schema {
  const { checker, reader } = builder;
  const { elementFlags, minLength, labeledElementDeclarations: labels } = type.target;
  const rest = elementFlags.findIndex((flags) => flags & ts.ElementFlags.Variable);
  if (rest !== -1 && rest !== elementFlags.length - 1) {
    throw new SignatureError(
      "is a tuple with items after its rest, which a schema cannot express",
      "Put the rest last",
    );
  }
  const nodes = syntax && ts.isTupleTypeNode(syntax.node) ? syntax.node.elements : [];
  const types = checker.getTypeArguments(type);
  const items = elementFlags.map((flags, index) => {
    let node = nodes.length === elementFlags.length ? nodes[index] : undefined;
    if (node && (ts.isNamedTupleMember(node) || ts.isOptionalTypeNode(node) || ts.isRestTypeNode(node))) {
      node = node.type;
    }
    const written = syntaxAt(node, syntax?.bindings);
    const at = index === rest ? reader.argument(reader.follow(written).syntax, 0) : written;
    const label = labels?.[index];
    return within(`[${index}]`, () => {
      const schema = builder.getTypeDefinition(types[index]!, at, Boolean(flags & ts.ElementFlags.Optional));
      return label ? describe(annotate(schema, docOf(label)), label.name.getText()) : schema;
    });
  });
  const last = rest === -1 ? false : items.pop()!;
  return {
    type: "array",
    ...(items.length > 0 && { prefixItems: items }),
    items: last,
    minItems: minLength,
    ...(rest === -1 && { maxItems: items.length }),
  };
}

/** The bounds that `T[] & { 0: T }` and `T[] & { length: 3 }` put on a list. */
export function lengthOf(type: ts.Type, { minItems = 0 }: Schema, checker: ts.TypeChecker): Schema {
  const length = checker.getTypeOfSymbol(type.getProperty("length")!);
  if (length.isNumberLiteral()) return { minItems: length.value, maxItems: length.value };
  const isRequired = (item: ts.Symbol | undefined): boolean =>
    !!item && !(item.flags & ts.SymbolFlags.Optional);
  while (isRequired(type.getProperty(`${minItems}`))) minItems++;
  return minItems > 0 ? { minItems } : {};
}

/** In `string[] & { total: number }`, the other part is data and no brand, and a JSON array cannot hold it. */
export function refuseListFields(parts: ts.Type[], checker: ts.TypeChecker): void {
  const { Number, String, Boolean } = ts.TypeFlags;
  const field = parts
    .flatMap((part) => part.getProperties())
    .find(
      (each) =>
        /^(?!length$|.*brand)[a-z]/i.test(each.name) &&
        !(each.flags & ts.SymbolFlags.Optional) &&
        checker.getTypeOfSymbol(each).flags & (Number | String | Boolean),
    );
  if (field)
    throw new SignatureError(
      `is a list with the property "${field.name}", which JSON cannot carry`,
      `Write { items: …; ${field.name}: … } instead, or begin a brand's name with _`,
    );
}
