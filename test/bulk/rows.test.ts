import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { llm } from "llmethod";
import { map, readRows } from "llmethod/bulk";
import { scripted } from "llmethod/testing";
import { gather } from "../support/runs";

const folder = fs.mkdtempSync(path.join(os.tmpdir(), "llmethod-rows-"));
afterAll(() => fs.rmSync(folder, { recursive: true }));

function saved(content: string | Buffer, name = "rows.csv") {
  fs.writeFileSync(path.join(folder, name), content);
  return path.join(folder, name);
}

const CLEAN = 'id,text\n1,"Fine, thanks"\n2,"Two\nlines é"\n';
const ROWS = [
  { id: "1", text: "Fine, thanks" },
  { id: "2", text: "Two\nlines é" },
];

test.each([
  { form: "a clean file", content: CLEAN },
  { form: "a byte order mark", content: `\ufeff${CLEAN}` },
  { form: "Windows line ends", content: CLEAN.replaceAll("\n", "\r\n") },
  { form: "semicolons", content: 'id;text\n1;Fine, thanks\n2;"Two\nlines é"' },
  { form: "a sep= line", content: 'sep=;\nid;text\n1;Fine, thanks\n2;"Two\nlines é"' },
  { form: "tabs", content: 'id\ttext\n1\tFine, thanks\n2\t"Two\nlines é"\n', name: "rows.TSV" },
  { form: "empty rows and columns", content: '\nid,text,\n,,\n1,"Fine, thanks",\n\n2,"Two\nlines é",\n,,\n' },
  { form: "a title row", content: `Reviews,\n${CLEAN}` },
  { form: "a title and an empty line", content: `Reviews\n\n${CLEAN}` },
  { form: "spaces after commas", content: 'id, text\n1, "Fine, thanks"\n2, "Two\nlines é"\n' },
  { form: "a repeated header", content: 'id,text\n1,"Fine, thanks"\nid,text\n2,"Two\nlines é"\n' },
  {
    form: "joined files that each have a byte order mark",
    content: '\ufeff"id",text\n1,"Fine, thanks"\n\ufeff"id",text\n2,"Two\nlines é"\n',
  },
  { form: "JSON", content: `\ufeff${JSON.stringify(ROWS)}`, name: "rows.json" },
  {
    form: "JSON Lines",
    content: ROWS.map((row) => `${JSON.stringify(row)}\r\n\r\n`).join(""),
    name: "rows.jsonl",
  },
])("$form gives the same rows", async ({ content, name }) => {
  expect(await readRows(saved(content, name))).toEqual(ROWS);
});

test("rows can be streamed, more than once", async () => {
  const rows = readRows(saved(CLEAN));
  expect([await gather(rows), await gather(rows)]).toEqual([ROWS, ROWS]);
});

test("named columns are found under any title and in any spelling", async () => {
  const file = saved("Exported,today\nReviews\nORDER_ID,Text\n7,hello\n");
  expect(await readRows(file, { columns: ["orderId", "text"] })).toEqual([{ orderId: "7", text: "hello" }]);
});

test("a column can always be read by its name in lower case", async () => {
  const [row] = await readRows(saved("ID,Text\n7,hello\n"));
  expect([row.text, row.Text, Object.keys(row)]).toEqual(["hello", "hello", ["ID", "Text"]]);
});

test("a single named column keeps its commas and quotation marks", async () => {
  const rows = await readRows(saved('text\nFine, thanks\n5" nails\n'), { columns: ["text"] });
  expect(rows).toEqual([{ text: "Fine, thanks" }, { text: '5" nails' }]);
});

test("an integer too large for a number keeps its digits", async () => {
  const file = saved('{"id":12345678901234567891,"n":1.5,"text":"12345678901234567891"}', "rows.jsonl");
  expect(await readRows(file)).toEqual([
    { id: "12345678901234567891", n: 1.5, text: "12345678901234567891" },
  ]);
});

test.each([
  { fault: "another encoding", content: Buffer.from(CLEAN, "latin1"), says: "it is not UTF-8 text" },
  { fault: "a row that is too wide", content: `${CLEAN}3,a,b\n`, says: "line 5 has a value in column 3" },
  {
    fault: "a line that may be a title",
    content: "Reviews\nid;text\n1;a\n",
    says: "remove line 1 if it is a title",
  },
  { fault: "an unclosed quotation mark", content: 'id,text\n1,"a\n2,b\n', says: "is not closed" },
  { fault: "a stray quotation mark", content: 'id,text\n1,"a\n2,"b" c\n3,d\n', says: "is not closed" },
  { fault: "a column named twice", content: "id,id\n1,2\n", says: 'has "id" twice' },
  {
    fault: "a missing column",
    content: CLEAN,
    columns: ["body"],
    says: 'The header on line 1 has "id", "text"',
  },
  {
    fault: "a broken line of JSON",
    content: '{}\n{"a"\n',
    name: "rows.jsonl",
    says: "line 2 is not valid JSON",
  },
  { fault: "JSON that is no list", content: "{}", name: "rows.json", says: "must hold a list of rows" },
  { fault: "a workbook", content: "PK", name: "rows.xlsx", says: "Save it as CSV" },
])("$fault is refused with its cause", async ({ content, name, columns, says }) => {
  await expect(gather(readRows(saved(content, name), { columns }))).rejects.toThrow(says);
});

test("a pipe is refused, since it can be read only once", async () => {
  const pipe = path.join(folder, "pipe");
  execFileSync("mkfifo", [pipe]);
  await expect(gather(readRows(pipe))).rejects.toThrow(/it is a pipe/);
});

test.each([
  {
    content: "review,mood (good|bad|mixed)\nFine,good\n",
    row: { review: "Fine", "mood (good|bad|mixed)": "good" },
  },
  { content: "item;price (EUR, net)\nMug;4,50\n", row: { item: "Mug", "price (EUR, net)": "4,50" } },
])("a delimiter in a header's brackets is not the file's: $content", async ({ content, row }) => {
  expect(await readRows(saved(content))).toEqual([row]);
});

test("a table's rows are read by its rules in any list that is made of them", async () => {
  class Shop {
    @llm() async describe(price: number, note: string | null): Promise<string> {}
  }
  const rows = (await readRows(saved("price;note\n4,5;\n1.234;New\n"))).slice();
  const [first, second] = await gather(map(new Shop(), "describe", rows, { model: scripted(["Cheap."]) }));
  expect([first.args, second.error?.message]).toEqual([[4.5, null], expect.stringContaining("thousands")]);
});
