import fc from "fast-check";
import { llm, promptedTools, tool, withOptions, type Model } from "llmethod";
import { scripted } from "llmethod/testing";

/** Any part of a filter is a filter too, so the type alone cannot tell a fragment from the whole. */
interface Filter {
  name?: string;
  not?: Filter;
  any?: Filter[];
}

class Records {
  erased: Filter[] = [];

  @tool() erase(filter: Filter): string {
    this.erased.push(filter);
    return "Erased.";
  }
  @llm() async tidy(): Promise<void> {}
  @llm({ tools: [] }) async filter(): Promise<Filter> {}
  @llm({ tools: [] }) filters(): AsyncIterable<Filter> {}
}

const name = fc.string({ unit: fc.constantFrom(...'ab]}[{,:"\\ '), maxLength: 3 });
const leaf = fc.record({ name }, { noNullPrototype: true });
const filters = fc.record(
  { not: leaf, name, any: fc.array(leaf, { maxLength: 2 }) },
  { noNullPrototype: true },
);
const seeded = (numRuns: number) => ({ seed: 2027, numRuns });

const prefixesOf = (text: string) =>
  Array.from({ length: text.length - 1 }, (_, at) => text.slice(0, at + 1));

function isJson(text: string): boolean {
  try {
    return JSON.parse(text) !== undefined;
  } catch {
    return false;
  }
}

/** A prefix, a suffix, a piece from the middle, and the text without one of its quotation marks or brackets. */
function brokenForms(text: string, a: number, b: number): string[] {
  const [from, to] = [a % text.length, b % text.length].sort((x, y) => x - y);
  const marks = [...text.matchAll(/["[\]{}]/g)];
  const { index } = marks[a % marks.length];
  const damaged = text.slice(0, index) + text.slice(index + 1);
  const forms = [text.slice(0, to), text.slice(from + 1), text.slice(from, to), damaged];
  return forms.filter((form) => form.trim() !== "" && !isJson(form));
}

async function erasedBy(model: Model): Promise<Filter[]> {
  const records = new Records();
  await withOptions(records, { model, maxRepairs: 0 })
    .tidy()
    .catch((error) => expect(error.code).toBe("invalid_output"));
  return records.erased;
}

function calling(text: string): Model {
  const inner = scripted(["", "Done."]);
  return {
    id: "calling",
    async reply(request) {
      const reply = await inner.reply(request);
      const calls = inner.requests.length === 1 ? [{ id: "1", name: "erase", arguments: text }] : undefined;
      return { ...reply, message: { ...reply.message, calls } };
    },
  };
}

test("no fragment of a call's arguments runs the tool", () =>
  fc.assert(
    fc.asyncProperty(filters, fc.nat(), fc.nat(), async (filter, a, b) => {
      const text = JSON.stringify(filter);
      expect(await erasedBy(calling(text))).toEqual([filter]);
      for (const form of brokenForms(text, a, b)) expect(await erasedBy(calling(form))).toEqual([]);
    }),
    seeded(60),
  ));

test("no prefix of a prompted call runs the tool, until its JSON is whole", () =>
  fc.assert(
    fc.asyncProperty(filters, async (filter) => {
      const text = `<tool_call>\n${JSON.stringify({ name: "erase", arguments: filter })}`;
      const erased = (reply: string) => erasedBy(promptedTools(scripted([reply, "Done."])));
      expect(await erased(`${text}\n</tool_call>`)).toEqual([filter]);
      for (const prefix of prefixesOf(text)) expect(await erased(prefix)).toEqual([]);
    }),
    seeded(2),
  ));

test("no fragment of a nested object is taken for the result", () =>
  fc.assert(
    fc.asyncProperty(filters, fc.nat(), fc.nat(), async (filter, a, b) => {
      for (const form of brokenForms(JSON.stringify(filter), a, b)) {
        const records = withOptions(new Records(), { model: scripted([form]), maxRepairs: 0 });
        await expect(records.filter()).rejects.toMatchObject({ code: "invalid_output" });
      }
    }),
    seeded(60),
  ));

test("a list that is cut off yields only its whole items, and then fails", () =>
  fc.assert(
    fc.asyncProperty(fc.array(filters, { minLength: 1, maxLength: 3 }), fc.nat(), async (result, cut) => {
      const text = JSON.stringify({ result });
      const model = scripted([{ text: text.slice(0, 1 + (cut % (text.length - 1))).match(/.{1,5}/g)! }]);
      const items: Filter[] = [];
      const read = async () => {
        for await (const item of withOptions(new Records(), { model, maxRepairs: 0 }).filters())
          items.push(item);
      };
      await expect(read()).rejects.toMatchObject({ code: "invalid_output" });
      expect(items).toEqual(result.slice(0, items.length));
    }),
    seeded(50),
  ));
