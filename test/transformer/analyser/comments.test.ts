import { analyseMembers } from "./source";

const declarations = `
/** @multipleOf 5 */
type Fives = number;
/** @multipleOf 0.25 */
type Quarters = number;
/** @format email */
type Email = string;
/** @pattern ^[a-z]{2}$ */
type Language = string;
/** One page of results. */
type Page<T> = { items: T[] };
type Mood =
  /** Would come again. */
  | "pleased"
  | "mixed" /** Had complaints. */
  | "angry"; /** Wants a refund. */
`;

const returning = (type: string) => `@llm() $(): Promise<${type}> {}`;
const described = (...lines: string[]) =>
  `/**\n * ${lines.join("\n * ")}\n */\n@tool() $(text: string, context: ToolContext) {}`;
const property = (schema: object) => ({ result: { properties: { a: schema } } });
const language = { propertyNames: { pattern: "^[a-z]{2}$" } };

const accepted = [
  {
    title: "words after a tag that has no value reach the model",
    member: returning("{ /** @integer In cents. */ a: number }"),
    signature: property({ type: "integer", description: "In cents." }),
  },
  {
    title: "words after a tag's value reach the model",
    member: returning("{ /** @minimum 1 - One or more. @maximum 9 A digit. */ a: number }"),
    signature: property({ minimum: 1, maximum: 9, description: "One or more.\n\nA digit." }),
  },
  {
    title: "words after a pattern's end or a format reach the model",
    member: returning("{ /** @pattern ^a b$ Two letters. @format email At work. */ a: string }"),
    signature: property({ pattern: "^a b$", format: "email", description: "Two letters.\n\nAt work." }),
  },
  {
    title: "a tag for other tools takes only its own note with it",
    member: described(
      "Translate.",
      "@throws if the text",
      "is empty",
      "Be brief.",
      "@see Other",
      "",
      "Use French.",
    ),
    signature: { doc: "Translate.\n\nBe brief.\n\nUse French." },
  },
  {
    title: "words after a marker tag reach the model, and private remarks do not",
    member: described("@beta Be brief.", "@privateRemarks Ask Ann.", "", "She knows."),
    signature: { doc: "Be brief." },
  },
  {
    title: "a @param with an outdated name still reaches the model",
    member: described("@param words Never a whole page.", "@param context The call.", "", "Be brief."),
    signature: { doc: "words: Never a whole page.\n\nBe brief." },
  },
  {
    title: "a link keeps its address",
    member: described("Follow {@link https://example.com/style the guide}."),
    signature: { doc: "Follow the guide (https://example.com/style)." },
  },
  {
    title: "doc comments that stand together are joined, and a heading above them is not",
    member: "/** Section. */\n\n/** One. */\n/** Two. */\n@tool() $() {}",
    signature: { doc: "One.\n\nTwo." },
  },
  {
    title: "a doc comment after a property describes that property",
    member: returning("{\n a: string; /** First. */\n b: string /** Second. */;\n c: string /** Third. */ }"),
    signature: {
      result: {
        properties: {
          a: { description: "First." },
          b: { description: "Second." },
          c: { description: "Third." },
        },
      },
    },
  },
  {
    title: "the comments on a union's members reach the model",
    member: returning("{ a: Mood }"),
    signature: property({
      description: '"pleased": Would come again.\n"mixed": Had complaints.\n"angry": Wants a refund.',
    }),
  },
  {
    title: "the comment on a generic alias reaches the model",
    member: returning("Page<string>"),
    signature: { result: { description: "One page of results." } },
  },
  {
    title: "a tag does not loosen the multiple of its alias",
    member: returning("{ /** @multipleOf 2 */ a: Fives; /** @multipleOf 0.1 */ b: Quarters }"),
    signature: { result: { properties: { a: { multipleOf: 10 }, b: { multipleOf: 0.5 } } } },
  },
  {
    title: "the tags of an alias apply to the keys of a dictionary",
    member: returning(
      "{ a: Record<Language, 1>; b: { [key: Language]: 1 }; c: Partial<Record<Language, 1>> }",
    ),
    signature: { result: { properties: { a: language, b: language, c: language } } },
  },
  {
    title: "a note for a linter or a programmer is not taken for a description",
    member: "// TODO: rename this,\n// and its callers.\n// eslint-disable-next-line\n@tool() $() {}",
    signature: { parameters: [] },
  },
  {
    title: "a plain comment may stand beside a description",
    member: '// Slow.\n@tool({ description: "Search." }) $() {}',
    signature: { parameters: [] },
  },
  {
    title: "a tag in commented-out code is not an error",
    member: returning("{\n // /** @minimum 1 */\n // old: number;\n a: string }"),
    signature: property({ type: "string" }),
  },
  {
    title: "a context records the keys that every member of its type requires",
    member:
      "@tool() $(a: ToolContext<{ db: 1; user: 1; log?: 1 } | { db: 2; log: 1 }>, b: ToolContext<string>) {}",
    signature: { parameters: [{ injects: ["db"] }, { injects: [] }] },
  },
];

const PLAIN = /described only by a plain comment.*\/\*\* … \*\//;
const refused = [
  {
    title: "an @llm method with only a line comment",
    member: `// Greet.\n${returning("string")}`,
    error: PLAIN,
  },
  { title: "a tool with only a block comment", member: "/* Search. */ @tool() $() {}", error: PLAIN },
  {
    title: "a tool with only a comment below its decorator",
    member: "@tool()\n// Search.\n$() {}",
    error: PLAIN,
  },
  {
    title: "a tag in a line comment",
    member: returning("{\n // @minimum 1\n a: number }"),
    error: /"result.a" has the tag @minimum in a plain comment.*Move it/,
  },
  {
    title: "a tag in a block comment on a parameter",
    member: "@tool() $(/* @integer */ a: number) {}",
    error: /"a" has the tag @integer in a plain comment/,
  },
  {
    title: "a tag in a line comment after its property",
    member: returning("{ a: number; // @maximum 9\n b: number }"),
    error: /"result.a" has the tag @maximum in a plain comment/,
  },
  {
    title: "a tag in a doc comment after its property",
    member: returning("{ a: number, /** @maximum 9 */\n b: number }"),
    error: /"result.a" has the tag @maximum in a trailing comment/,
  },
  {
    title: "a tag in a line comment on a method",
    member: "/** Count. */\n// @param a @minimum 1\n@tool() $(a: number) {}",
    error: /the method has the tag @minimum in a plain comment/,
  },
  {
    title: "a format that differs from that of the alias",
    member: returning("{ /** @format uuid */ a: Email }"),
    error: /"@format uuid", but its type has "@format email"/,
  },
];

const WITHOUT_INJECTS =
  "@tool() $(a: ToolContext, b: ToolContext<any>, c: ToolContext<{ db: 1 } | undefined>) {}";

let outcomeOf: ReturnType<typeof analyseMembers>;
beforeAll(() => {
  const members = [...accepted, ...refused].map(({ member }) => member);
  outcomeOf = analyseMembers([...members, WITHOUT_INJECTS], declarations);
});

test.each(accepted)("$title", ({ member, signature }) => {
  expect(outcomeOf(member)).toMatchObject(signature);
});

test.each(refused)("$title is a compile error", ({ member, error }) => {
  expect(outcomeOf(member)).toMatch(error);
});

test("a context whose type admits undefined requires nothing of inject", () => {
  expect(outcomeOf(WITHOUT_INJECTS)).toHaveProperty("parameters", [
    { name: "a" },
    { name: "b" },
    { name: "c" },
  ]);
});
