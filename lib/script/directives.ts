/** One tool of a `.gpt` file, under GPTScript's field names. Empty fields are absent. */
export interface ScriptTool {
  name?: string;
  description?: string;
  /** Lower case, such as `context`. */
  type?: string;
  globalModelName?: string;
  globalTools?: string[];
  agents?: string[];
  tools?: string[];
  /** `Share Tools`. Each `export…` field is the `Share …` directive of the same name. */
  export?: string[];
  context?: string[];
  exportContext?: string[];
  inputFilters?: string[];
  exportInputFilters?: string[];
  outputFilters?: string[];
  exportOutputFilters?: string[];
  maxTokens?: number;
  modelName?: string;
  modelProvider?: boolean;
  jsonResponse?: boolean;
  cache?: boolean;
  stdin?: boolean;
  temperature?: number;
  arguments?: Parameters;
  /** `null` when the file does not say. */
  internalPrompt?: boolean | null;
  credentials?: string[];
  exportCredentials?: string[];
  chat?: boolean;
  metaData?: Record<string, string>;
  instructions?: string;
  /** The first line of the tool's block. */
  source?: { lineNo: number };
}

export interface Parameters {
  type: "object";
  properties: Record<string, { type: "string"; description?: string }>;
}

export type ScriptNode = { type: "tool"; tool: ScriptTool } | { type: "text"; text: string };

export type Field = Exclude<keyof ScriptTool, "instructions" | "source">;

export type ValueKind =
  | "text"
  | "prose"
  /** Split at commas. */
  | "list"
  /** One item a line, commas and all. */
  | "lines"
  /** A boolean that is absent when false. */
  | "flag"
  | "boolean"
  | "integer"
  | "number"
  /** `name: value`. */
  | "pairs";

export interface Directive {
  field: Field;
  label: string;
  kind: ValueKind;
}

/** In the order in which they are printed. The pattern matches a key in lower case without spaces. */
const table: [Field, string, ValueKind, RegExp][] = [
  ["globalModelName", "Global Model Name", "text", /^globalmodel(name)?$/],
  ["globalTools", "Global Tools", "list", /^globaltools?$/],
  ["name", "Name", "text", /^name$/],
  ["description", "Description", "prose", /^description$/],
  ["type", "Type", "text", /^type$/],
  ["agents", "Agents", "list", /^agents?$/],
  ["tools", "Tools", "list", /^tools?$/],
  ["export", "Share Tools", "list", /^(shared?tool|export|exporttool)s?$/],
  ["context", "Context", "list", /^context$/],
  ["exportContext", "Share Context", "list", /^(shared?|export)contexts?$/],
  ["inputFilters", "Input Filters", "list", /^inputfilters?$/],
  ["exportInputFilters", "Share Input Filters", "list", /^shared?inputfilters?$/],
  ["outputFilters", "Output Filters", "list", /^outputfilters?$/],
  ["exportOutputFilters", "Share Output Filters", "list", /^shared?outputfilters?$/],
  ["maxTokens", "Max Tokens", "integer", /^maxtokens?$/],
  ["modelName", "Model", "text", /^model(name)?$/],
  ["modelProvider", "Model Provider", "flag", /^modelprovider$/],
  ["jsonResponse", "JSON Response", "flag", /^json(mode|output|format|response)?$/],
  ["cache", "Cache", "boolean", /^cache$/],
  ["stdin", "Stdin", "flag", /^stdin$/],
  ["temperature", "Temperature", "number", /^temperature$/],
  ["arguments", "Parameter", "pairs", /^(arg|param|parameter)s?$/],
  ["internalPrompt", "Internal Prompt", "boolean", /^internalprompt$/],
  ["credentials", "Credential", "list", /^cred(ential)?s?$/],
  ["exportCredentials", "Share Credential", "lines", /^shared?cred(ential)?s?$/],
  ["chat", "Chat", "flag", /^chat$/],
  ["metaData", "Meta Data", "pairs", /^metadata$/],
];

export const directives: readonly Directive[] = table.map(([field, label, kind]) => ({ field, label, kind }));

/** Keys and booleans are compared in this form. */
export function foldCaseAndSpaces(text: string): string {
  return text.toLowerCase().replace(/\s/g, "");
}

export function directiveNamed(key: string): Directive | undefined {
  const folded = foldCaseAndSpaces(key);
  return directives[table.findIndex(([, , , pattern]) => pattern.test(folded))];
}

/** Whether indented lines that follow belong to the directive. */
export function continues({ kind }: Directive): boolean {
  return kind === "prose" || kind === "list" || kind === "lines" || kind === "pairs";
}

export function parametersOf(descriptions: Iterable<[string, string]>): Parameters {
  const properties = Array.from(descriptions, ([name, description]) => [
    name,
    description ? { type: "string", description } : { type: "string" },
  ]);
  return { type: "object", properties: Object.fromEntries(properties) as Parameters["properties"] };
}
