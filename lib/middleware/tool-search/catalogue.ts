import { memo } from "../../memo";
import type { ToolDefinition } from "../../models/model";
import { highest, scoresOf, wordsOf } from "../../word-index";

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

/** A word in the name or the description is in both sets, and so counts for more than one in a parameter. */
const wordsOfTool = memo(({ name, description = "", parameters }: ToolDefinition) => {
  const purpose = wordsOf(stems(`${name} ${description}`));
  return { purpose, whole: new Set([...purpose, ...wordsOf(stems(schemaText(parameters)))]) };
});

/**
 * The tools that best match a query, the best first. A tool that shares no word with it is not given. There is no
 * index, since a server may have another list for each call.
 */
export function bestMatches(
  tools: readonly ToolDefinition[],
  text: string,
  count: number,
  usable: (name: string) => boolean = () => true,
): ToolDefinition[] {
  const query = text.slice(0, MAX_QUERY_CHARS);
  const words = wordsOf(stems(query));
  const described = tools.map(wordsOfTool);
  const scoresBy = (part: "purpose" | "whole"): Float64Array =>
    scoresOf(
      described.map((tool) => tool[part]),
      words,
    );
  const byPurpose = scoresBy("purpose");
  // A tool that the query names comes first. A name that is a plain word, such as "search", proves too little.
  const named = new Set(
    query.match(/[\w-]+/g)?.filter((word) => word === query.trim() || /.[_A-Z-]/.test(word)),
  );
  const scores = scoresBy("whole").map((score, place) =>
    named.has(tools[place]!.name) ? Infinity : score + byPurpose[place]!,
  );
  const places = highest(scores, count, (place) => scores[place]! > 0 && usable(tools[place]!.name));
  return places.map((place) => tools[place]!);
}
