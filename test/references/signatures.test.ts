import { llm, tool, withOptions, type ModelRequest, type Quote, type Ref, type Run } from "llmethod";
import { scripted } from "llmethod/testing";
import { call, failure, toolResults } from "../support/runs";

interface Book {
  isbn: string;
}
interface Film {
  minutes: number;
}
interface Part {
  name: string;
  parts: Part[];
}
class Customer {
  constructor(
    readonly name: string,
    readonly since: Date,
  ) {}
  greet(): string {
    return `Hello, ${this.name}.`;
  }
}

class Library<Item extends Book = Book> {
  @llm()
  async either<T extends Book | Film>(items: (T | null)[]): Promise<T | null> {}
  @llm()
  async colour<T extends "red" | "green">(colours: T[]): Promise<T | "none"> {}
  @llm()
  async frozen<T extends Book>(items: readonly T[]): Promise<readonly T[]> {}
  @llm()
  async unchanged<T extends Book>(items: Readonly<T>[]): Promise<Readonly<T>> {}
  @llm()
  async shelve<T extends Book>(items: Record<string, T>): Promise<Record<string, T[]>> {}
  @llm()
  async keyed<T extends Book>(items: Map<string, T>): Promise<Set<T>> {}
  @llm()
  async among<T extends Book>(wish: string, ...items: T[]): Promise<T> {}
  @llm()
  async mixed<B extends Book, F extends Film>(items: (B | F)[]): Promise<[B, F]> {}
  @llm()
  async loose<T extends { title?: string }>(items: T[]): Promise<T> {}
  @llm()
  async boxed<T extends Book>(box: { items: T[] }): Promise<T> {}
  @llm()
  async descendant<T extends { name: string; parts: T[] }>(root: T): Promise<T> {}
  @llm()
  running<T extends Book>(items: T[]): Run<T> {}
  @llm()
  async ofClass(items: Item[]): Promise<Item> {}
  /** @returns @uniqueItems */
  @llm()
  async distinct<T extends Book>(items: T[]): Promise<T[]> {}

  @llm()
  async work(items: (Book | Film)[]): Promise<Ref<Book | Film>[]> {}
  @llm()
  async both(items: (Book & Film)[]): Promise<Ref<Book & Film>> {}
  @llm()
  async customer(people: Customer[]): Promise<Ref<Customer>> {}
  @llm()
  async part(root: Part): Promise<Ref<Part>> {}
  @llm()
  async fixed(items: Book[]): Promise<Readonly<Ref<Book>>> {}
  @llm()
  async labelled<L extends string>(labels: L[], books: Record<L, Book>): Promise<L> {}
  @llm()
  async dated(rows: unknown[]): Promise<Ref<{ due: Date }>> {}

  @llm()
  async evidence(
    files: Record<string, string>,
    footer = "All rights reserved.",
  ): Promise<(Quote | string)[]> {}
}

const books = [{ isbn: "1" }, { isbn: "2", shelf: 4 }];
const film = { minutes: 90, isbn: "3" };
const tree = { name: "bike", parts: [{ name: "wheel", parts: [{ name: "spoke", parts: [] }] }] };
const people = ["Ann", "Bo"].map((name) => new Customer(name, new Date(0)));
const answering = (result: unknown) => {
  const model = scripted([{ result }]);
  return { model, library: withOptions(new Library(), { model, maxRepairs: 0 }) };
};
const schemaOf = ({ result }: ModelRequest) => result!.properties!.result;

describe("the caller's own object comes back", () => {
  const short = { minutes: 5 };
  const untitled = {};
  const entity = { items: books, toJSON: () => ({ items: [] }) };
  test.each<{ from: string; ask: (library: Library) => Promise<unknown>; says: unknown; own: unknown }>([
    {
      from: "T extends A | B, beside null",
      ask: (it) => it.either([books[0], null, short]),
      says: "@2",
      own: short,
    },
    { from: "a union of literals", ask: (it) => it.colour(["green"]), says: "@1", own: "green" },
    { from: "readonly T[]", ask: async (it) => (await it.frozen(books))[0], says: ["@2"], own: books[1] },
    { from: "Readonly<T>", ask: (it) => it.unchanged(books), says: "@2", own: books[1] },
    {
      from: "a lone handle in place of a list",
      ask: async (it) => (await it.frozen(books))[0],
      says: "@2",
      own: books[1],
    },
    {
      from: "a Map, into a Set",
      ask: async (it) => [...(await it.keyed(new Map(Object.entries(books))))][0],
      says: ["@2"],
      own: books[1],
    },
    { from: "rest parameters", ask: (it) => it.among("", ...books), says: "@2", own: books[1] },
    {
      from: "a list of two type parameters",
      ask: async (it) => (await it.mixed([short, books[0]]))[1],
      says: ["@2", "@1"],
      own: short,
    },
    {
      from: "a constraint of which it has no property",
      ask: (it) => it.loose([untitled]),
      says: "@1",
      own: untitled,
    },
    {
      from: "an argument with a toJSON that is not used",
      ask: (it) => it.boxed(entity),
      says: "@2",
      own: books[1],
    },
    {
      from: "a recursive constraint",
      ask: (it) => it.descendant<Part>(tree),
      says: "@3",
      own: tree.parts[0].parts[0],
    },
    { from: "Run<T>", ask: (it) => it.running(books), says: "@2", own: books[1] },
    { from: "a type parameter of the class", ask: (it) => it.ofClass(books), says: "@2", own: books[1] },
    {
      from: "a Ref of a union",
      ask: async (it) => (await it.work([books[0], short]))[1],
      says: ["@1", "@2"],
      own: short,
    },
    { from: "a Ref of an intersection", ask: (it) => it.both([film]), says: "@1", own: film },
    { from: "a Readonly of a Ref", ask: (it) => it.fixed(books), says: "@2", own: books[1] },
    { from: "a Ref of a class", ask: (it) => it.customer(people), says: "@2", own: people[1] },
    { from: "a Ref of a recursive type", ask: (it) => it.part(tree), says: "@2", own: tree.parts[0] },
  ])("from $from", async ({ ask, says, own }) => {
    expect(await ask(answering(says).library)).toBe(own);
  });

  test("from Record<string, T>", async () => {
    const model = scripted(['{"new":["@2"]}']);
    const shelves = await withOptions(new Library(), { model }).shelve({ a: books[0], b: books[1] });
    expect(shelves.new[0]).toBe(books[1]);
  });
});

test("a Record whose keys are a type parameter is sent as a dictionary", async () => {
  const { library, model } = answering("@1");
  await library.labelled(["new"], { new: books[1] });
  expect(JSON.parse(model.requests[0].messages[0].content).books).toEqual({ new: { isbn: "2" } });
});

test("a record is not accepted whole where its constraint is a union", async () => {
  expect((await failure(answering({ isbn: "9" }).library.either(books))).code).toBe("invalid_output");
});

test("a Ref is a typed copy where only the JSON of the object fits", async () => {
  expect(await answering("@1").library.dated([{ due: "1970-01-01T00:00:00Z" }])).toEqual({
    due: new Date(0),
  });
});

test("@uniqueItems tells apart records that look alike or contain themselves", async () => {
  const twins = [{ isbn: "1" }, { isbn: "1" }].map((book) => Object.assign(book, { self: book }));
  expect(await answering(["@2", "@1"]).library.distinct(twins)).toHaveLength(2);
});

test("with nothing to choose from, the schema allows only an empty list or null", async () => {
  const [list, one] = [answering([]), answering(null)];
  await list.library.frozen([]);
  await one.library.either([]);
  expect(schemaOf(list.model.requests[0]).maxItems).toBe(0);
  expect(schemaOf(one.model.requests[0]).anyOf).toEqual([{ type: "null" }]);
});

describe("a Quote", () => {
  const files = { "a.txt": "Rent is due.", b: "Keys on Monday." };

  test("in a union with string is a Quote only where it is found in one argument", async () => {
    const { library } = answering(["is due", "due.\0Keys", "It does not say."]);
    expect(await library.evidence(files)).toEqual([
      { text: "is due", start: 5, end: 11, source: 'files["a.txt"]' },
      "due.\0Keys",
      "It does not say.",
    ]);
  });

  test("may come from a parameter's default", async () => {
    expect(await answering(["all rights"]).library.evidence(files)).toEqual([
      { text: "All rights", start: 0, end: 10, source: "footer" },
    ]);
  });

  test("in a tool's parameter lets the tool run only on a real passage", async () => {
    class Reviewer {
      flagged: Quote[] = [];
      @tool()
      flag(passage: Quote): void {
        this.flagged.push(passage);
      }
      @llm()
      async review(lease: string): Promise<string> {}
    }
    const model = scripted([
      call("flag", { passage: "is free" }),
      call("flag", { passage: "IS DUE" }),
      "Done.",
    ]);
    const reviewer = withOptions(new Reviewer(), { model });
    await reviewer.review("Rent is due.");
    expect(reviewer.flagged).toEqual([{ text: "is due", start: 5, end: 11, source: "lease" }]);
    expect(toolResults(model.requests[1])[0]).toContain("a passage copied exactly");
    expect(model.requests[0].tools[0].parameters.properties!.passage.type).toBe("string");
  });
});
