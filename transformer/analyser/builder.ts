import type { Schema } from "../../lib/schema/types";
import type { ts } from "../compiler";
import type { TypeSyntax, SyntaxReader } from "./syntax";

/** What the code for one kind of type, such as objects, needs of the `Generator`. */
export interface SchemaBuilder {
  readonly checker: ts.TypeChecker;
  readonly reader: SyntaxReader;
  /** Whether the value comes from the model, and so has to be built. */
  readonly incoming: boolean;
  /** Makes a class available at run time, and gives its key in `Signature.classes`. */
  nameClass(type: ts.Type): string;
  /** With `optional`, the key can be left out, so `undefined` needs no form of its own. */
  getTypeDefinition(type: ts.Type, syntax?: TypeSyntax, optional?: boolean): Schema;
}
