import { ts } from "../compiler";
import { isHiddenKey } from "./data";
import { membersOf } from "./unions";

/** What a parameter of type `ToolContext<D>` needs of the `inject` option. See `Parameter.injects`. */
export function injectsOf(context: ts.Type, checker: ts.TypeChecker): string[] | undefined {
  const inject = checker.getPropertyOfType(context, "inject");
  if (!inject) return undefined;
  const declared = checker.getTypeOfSymbol(inject);
  const isOpen = declared.flags & ts.TypeFlags.Instantiable;
  const type = isOpen ? (checker.getBaseConstraintOfType(declared) ?? checker.getUnknownType()) : declared;
  if (checker.isTypeAssignableTo(checker.getUndefinedType(), type)) return undefined;
  return membersOf(type)
    .map((member) => requiredNames(member, checker))
    .reduce((common, names) => common.filter((name) => names.includes(name)));
}

/** Reads only the names, since the properties' types may need large packages, such as a database client. */
function requiredNames(type: ts.Type, checker: ts.TypeChecker): string[] {
  if (!checker.isTypeAssignableTo(type, checker.getNonPrimitiveType())) return [];
  return checker
    .getPropertiesOfType(type)
    .filter(({ flags }) => !(flags & ts.SymbolFlags.Optional))
    .filter((property) => !isHiddenKey(property))
    .map(({ name }) => name);
}
