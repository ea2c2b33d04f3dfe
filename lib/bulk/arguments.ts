import { LlmethodError } from "../index";
import { accepted, compiled, shapeOf, type Shape, type Signature } from "../internal";
import { findName, listed, tableFormats, type Row, type TableFormat } from "./rows/source";

/** A parameter, or a property of the only parameter, that a column can fill. */
interface Field {
  name: string;
  shape: Shape;
  required: boolean;
}

/** Makes a method's arguments of a row, matching columns to parameters by name. */
export class RowReader {
  readonly #parameters: Field[];
  /** If the only parameter is an object, its properties. They may be columns in its place. */
  readonly #properties: Field[];

  constructor(private readonly signature: Signature) {
    const { parameters, $defs } = signature;
    this.#parameters = parameters.flatMap(({ name, schema, optional, rest }) =>
      schema ? { name, shape: shapeOf({ schema: { ...schema, $defs } }), required: !optional && !rest } : [],
    );
    const [only, ...others] = this.#parameters;
    const properties = only && others.length === 0 ? [...only.shape.properties.values()] : [];
    this.#properties = properties.map(({ key, shape, required }) => ({ name: key, shape, required }));
  }

  /** The names that a column may have. */
  get columns(): string[] {
    return [...this.#parameters, ...this.#properties].map(({ name }) => name);
  }

  /** Throws unless these columns can fill the parameters. */
  checkColumns(columns: string[]): void {
    const fields = this.#fieldsFor(columns);
    const absent = fields.filter(({ name }) => findName(columns, name) === undefined);
    const missing = absent.length === fields.length ? absent[0] : absent.find(({ required }) => required);
    if (!missing) return;
    const problem = `no single column is named "${missing.name}", which the method needs. The columns are ${listed(columns)}.`;
    throw new LlmethodError("setup", `${problem} Rename one of them, or the parameter.`);
  }

  /** Without a `format`, as for a row of JSON, the values have their own types. */
  async argumentsOf(row: Row, format = tableFormats.get(row)): Promise<unknown[]> {
    const columns = Object.keys(row);
    const fields = this.#fieldsFor(columns);
    // A row of JSON may leave out what is optional, and the check of the type reports anything else.
    const named = Object.fromEntries(
      fields.flatMap((field) => {
        const column = findName(columns, field.name);
        const cell = column === undefined ? undefined : row[column];
        const value = format && typeof cell === "string" ? valueOfCell(cell, field, format) : cell;
        return value === undefined ? [] : [[field.name, value]];
      }),
    );
    const json = fields === this.#parameters ? named : { [this.#parameters[0]!.name]: named };
    const list = accepted(await compiled(this.signature).callArguments.decode(json), "the row");
    const args = list.filter(
      (_, index) => this.signature.parameters[index]?.schema ?? index >= this.signature.parameters.length,
    );
    return args.slice(0, args.findLastIndex((value) => value !== undefined) + 1);
  }

  #fieldsFor(columns: string[]): Field[] {
    const whole = this.#parameters[0] && findName(columns, this.#parameters[0].name) !== undefined;
    const alsoAProperty = this.#properties.some(({ name }) => name === this.#parameters[0]!.name);
    return this.#properties.length > 0 && (!whole || alsoAProperty) ? this.#properties : this.#parameters;
  }
}

/** What the type's own decoder cannot know: that a cell is empty, holds JSON, or has a decimal comma. */
function valueOfCell(cell: string, { name, shape, required }: Field, { decimalComma }: TableFormat): unknown {
  const takes = (...kinds: string[]): boolean => shape.options.some(({ kind }) => kinds.includes(kind));
  const text = cell.trim();
  if (text === "" && !required) return undefined;
  if (text === "" && takes("null")) return null;
  if (takes("string", "unknown")) return cell;
  if (text === "") return shape.takesNull ? null : undefined;
  if (takes("number")) {
    if (/^[+-]?[1-9]\d{0,2},\d{3}$/.test(text) || (decimalComma && /^[+-]?[1-9]\d{0,2}\.\d{3}$/.test(text))) {
      const problem = `"${name}" is ${text}, whose separator may mark thousands or decimals.`;
      throw new LlmethodError("setup", `the row: ${problem} Write it without one, or with a fourth decimal.`);
    }
    if (/^[+-]?\d+,\d+$/.test(text)) return text.replace(",", ".");
  }
  if (!takes("array", "object")) return text;
  try {
    return JSON.parse(text);
  } catch {
    throw new LlmethodError(
      "setup",
      `the row: "${name}" is a list or an object, so its cell must hold JSON.`,
    );
  }
}
