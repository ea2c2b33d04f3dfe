import { memo } from "../../models/memo";
import type { ToolDefinition } from "../../models/model";
import type { ToolSet } from "../../tool/toolset";
import { highest, wordIndex } from "../../word-index";

/** A longer query is a document, whose beginning says enough of its subject. */
const MAX_QUERY_CHARS = 20_000;
/** Words that begin alike for this long count as one, as "calculate" and "calculation" do, in any language. */
const STEM_LETTERS = 5;

/** Parts `getUserName` into its words, and cuts each word to its stem. */
function stems(text: string): string {
  return text
    .replace(/(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/gu, " ")
    .replace(/[\p{Lu}\p{Ll}]{4,}/gu, (word) => word.replace(/(?<!s)s$/i, "").slice(0, STEM_LETTERS));
}

/** The names, descriptions and listed values in a schema, without its keywords. */
function schemaText(schema: unknown): string {
  if (typeof schema !== "object" || schema === null) return "";
  const { description, properties, enum: values } = schema as Record<string, unknown>;
  const own = [
    typeof description === "string" ? description : "",
    ...Object.keys(Object(properties) as object),
    ...(Array.isArray(values) ? values.map(String) : []),
  ];
  return [...own, ...Object.values(schema).map(schemaText)].join(" ");
}

/** Gives the tools that best match a query, the best first. A tool that shares no word with it is not given. */
export type Search = (
  query: string,
  count: number,
  usable: (tool: ToolDefinition) => boolean,
) => ToolDefinition[];

/** The index is built once for each set of tools. */
export const searchOf: (tools: ToolSet) => Search = memo(({ definitions }: ToolSet): Search => {
  // A word in the name or the description is in both indexes, and so counts for more than one in a parameter.
  const [purposes, wholes] = [wordIndex(), wordIndex()];
  for (const { name, description = "", parameters } of definitions) {
    const purpose = stems(`${name} ${description}`);
    purposes.add(purpose);
    wholes.add(`${purpose} ${stems(schemaText(parameters))}`);
  }
  return (whole, count, usable) => {
    const query = whole.slice(0, MAX_QUERY_CHARS);
    const words = stems(query);
    const byPurpose = purposes.scores(words);
    // A tool that the query names comes first. A name that is a plain word, such as "search", proves too little.
    const named = new Set(
      query.match(/[\w-]+/g)?.filter((word) => word === query.trim() || /.[_A-Z-]/.test(word)),
    );
    const scores = wholes
      .scores(words)
      .map((score, place) => (named.has(definitions[place]!.name) ? Infinity : score + byPurpose[place]!));
    return highest(scores, count, (place) => scores[place]! > 0 && usable(definitions[place]!)).map(
      (place) => definitions[place]!,
    );
  };
});
