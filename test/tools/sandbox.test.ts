import { Chat, defineTool, task, tool, ToolError } from "llmethod";
import { files, sandbox } from "llmethod/tools";
import ts from "typescript";
import { calling } from "./calling";

const save = defineTool({
  name: "save",
  run() {
    throw new ToolError("The disk is full.");
  },
});

async function told(code: string) {
  const model = calling(["javascript", { code }]);
  const { result } = await task<string[]>("Compute.", { model, tools: [sandbox({ tools: [save] })] });
  return result![0];
}

test.each([
  { place: "a function that nothing awaits", code: "(async () => { await 0; tools.save() })(); 'done'" },
  { place: "an async generator", code: "(async function* () { tools.save() })().next(); 'done'" },
  { place: "an empty catch", code: "try { tools.save() } catch {}; 'done'" },
])("the model hears of a tool call that failed in $place", async ({ code }) => {
  expect(await told(code)).toBe(
    "done\n[1 tool call failed while the code ran:\ntools.save: The disk is full.]",
  );
});

test("the model and a rewind hear of the calls that had succeeded before the code failed", async () => {
  const pay = defineTool({ name: "pay", parameters: { type: "object" }, run: () => "R-77" });
  const model = calling(["javascript", { code: "tools.ls({}); tools.pay({ order: 5 }).reciept.trim()" }]);
  const chat = new Chat();
  const { result } = await task<string[]>("Pay.", {
    model,
    chat,
    tools: [sandbox({ tools: [pay, ...files()] })],
  });
  expect(result![0]).toMatch(/^TypeError[^]*do not repeat them:\ntools.pay\({"order":5}\) gave: R-77]$/);
  expect(await chat.rewind(chat.transcript[0].id)).toMatchObject([{ name: "javascript" }]);
});

test("a failure that ends the code is told once", async () => {
  expect(await told("tools.save()")).toBe("Error: The disk is full.");
});

test("failures that repeat are counted, and listed once", async () => {
  expect(await told("for (let i = 0; i < 30; i++) try { tools.save() } catch {}; 1")).toBe(
    "1\n[30 tool calls failed while the code ran:\ntools.save: The disk is full.]",
  );
});

test("the error of a promise that is the last expression is told", async () => {
  expect(await told("async function main() { await 0; throw new RangeError('no') }\nmain()")).toBe(
    "RangeError: no",
  );
});

interface Part {
  /** As on the label. */
  sku: string;
  state: "new" | "used";
  size: [number, number];
  made?: Date;
  parts: Part[];
}

class Stock {
  /** Look a part up. */
  @tool() find(sku: string, depth?: number): Part | null {
    return depth ? null : { sku, state: "new", size: [1, 2], parts: [] };
  }

  /** Count by shelf. */
  @tool() async count(): Promise<Record<string, number>> {
    return {};
  }
}

describe("the description", () => {
  const declarationsOf = (tools: object[]) =>
    sandbox({ tools: tools as never })
      .definition.description!.split("\n")
      .slice(2)
      .join("\n");

  test("declares each tool in TypeScript, with its return type", () => {
    expect(declarationsOf([new Stock()]).split("\n")).toEqual([
      'type Part = { /** As on the label. */ sku: string; state: "new" | "used"; size: [number, number]; /** @format "date-time" */ made?: string; parts: Part[] };',
      "declare const tools: {",
      "  /** Look a part up. */ find(args: { sku: string; depth?: number }): Part | null;",
      "  /** Count by shelf. */ count(): { [key: string]: number };",
      "};",
    ]);
  });

  test("says that the built-in tools return text", () => {
    expect(declarationsOf(files({ readOnly: true }))).toMatch(
      /stat\(args: \{ .* filepath: string \}\): string;/,
    );
  });

  test("stays valid for any names and comments, and keeps two types of one name apart", () => {
    const listOf = (name: string, type: string) =>
      defineTool({
        name,
        description: "Matches **/*.md",
        parameters: {
          type: "object",
          properties: { "first-item": { $ref: "#/$defs/item" }, n: { type: "integer", minimum: 1 } },
          $defs: {
            item: { type: "object", properties: { value: { type }, next: { $ref: "#/$defs/item" } } },
          },
        },
        run: () => 1,
      });
    const text = declarationsOf([listOf("a-b", "string"), listOf("new", "number"), listOf("c", "string")]);
    expect(ts.transpileModule(text, { reportDiagnostics: true }).diagnostics).toEqual([]);
    expect(text.match(/^type .*/gm)).toEqual([
      "type Item = { value?: string; next?: Item };",
      "type Item2 = { value?: number; next?: Item2 };",
    ]);
    expect(text).toContain("/** @integer @minimum 1 */ n?: number");
  });
});

test.each(["NaN", "1 / 0", "new Date('soon')"])(
  "%s does not pass for an argument that was left out",
  async (value) => {
    class Shop {
      refunds = 0;
      @tool() refund(amount?: number, day?: Date): void {
        this.refunds++;
      }
    }
    const shop = new Shop();
    const model = calling([
      "javascript",
      { code: `tools.refund({ ${value.includes("Date") ? "day" : "amount"}: ${value} })` },
    ]);
    const { result } = await task<string[]>("Refund.", { model, tools: [sandbox({ tools: [shop] })] });
    expect([shop.refunds, result![0]]).toEqual([0, expect.stringMatching(/NaN|Infinity|Invalid Date/)]);
  },
);

test.each([
  {
    code: 'new Date("2027-01-05T02:00Z").toLocaleTimeString("en-GB", { timeZone: "Asia/Tokyo" })',
    gives: "11:00:00",
  },
  {
    code: 'new Date("2027-01-05T12:00Z").toLocaleDateString("en-GB", { timeZone: "UTC" })',
    gives: "05/01/2027",
  },
  { code: '(1234.5).toLocaleString("de-DE")', gives: "1.234,5" },
  { code: '["b", "C", "a"].sort((x, y) => x.localeCompare(y)).join()', gives: "a,b,C" },
  { code: '(1).toLocaleString("not a locale")', gives: "RangeError" },
])("$code heeds its locale", async ({ code, gives }) => {
  expect(await told(code)).toContain(gives);
});
