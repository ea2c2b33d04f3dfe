// Large results, whole and streamed, and results that refer to large arguments.
import { llm, openai, withOptions, type Options, type Quote, type Ref, type Run } from "llmethod";
import { readRun } from "llmethod/client";
import { memoryStore } from "llmethod/store";
import { equal } from "node:assert/strict";
import { answering, prose, rowsOf, times, type Features, type Row } from "./inputs";

class Reader {
  @llm()
  rows(): Run<Row[]> {}
  @llm()
  each(): AsyncIterable<Row> {}
  @llm()
  essay(): Run<string> {}
  @llm()
  async choose<T extends Row>(rows: T[]): Promise<T[]> {}
  @llm()
  async cite(rows: Row[]): Promise<{ row: Ref<Row>; evidence: Quote }[]> {}
  @llm()
  async quote(text: string): Promise<Quote[]> {}
  @llm({ split: "text" })
  async clauses(text: string): Promise<{ number: number; evidence: Quote }[]> {}
}

/** A reader whose model gives this text, in pieces of 64 characters if it is asked for a stream. */
function replying(text: string): Reader {
  const pieces = text.match(/.{1,64}/gs)!;
  return withOptions(new Reader(), { model: answering(() => ({ text: pieces })) });
}

const withResult = (result: unknown): Reader => replying(JSON.stringify({ result }));

/** A clause has about 1,000 characters. */
const contractOf = (clauses: number): string =>
  times(clauses, (at) => `Clause ${at} says this. ${prose(at, 980)}\n\n`).join("");

const ofRows = (use: (reader: Reader) => Promise<unknown[]>): Features[string] => ({
  size: 1_000,
  prepare(count) {
    const reader = withResult(rowsOf(count));
    return async () => equal((await use(reader)).length, count);
  },
});

const naming = (method: "choose" | "cite", answer: (row: Row) => unknown): Features[string] => ({
  size: 1_000,
  prepare(count) {
    const rows = rowsOf(count);
    const reader = withResult(rows.filter(({ id }) => id % 2 === 0).map(answer));
    return async () => equal((await reader[method](rows)).length, count / 2);
  },
});

const quoting = (spell: (passage: string) => string): Features[string] => ({
  size: 100,
  prepare(count) {
    const text = contractOf(count);
    const reader = withResult(times(count, (at) => spell(`Clause ${at} says this.`)));
    return async () => equal((await reader.quote(text)).length, count);
  },
});

const splitting = (options: () => Options): Features[string] => ({
  size: 500,
  prepare(count) {
    const text = contractOf(count);
    const model = answering(({ messages }) => {
      const found = [...messages[0].content.matchAll(/Clause (\d+) says this\./g)];
      return { result: found.map(([evidence, number]) => ({ number: Number(number), evidence })) };
    }, 16_000);
    return async () =>
      equal((await withOptions(new Reader(), { model, ...options() }).clauses(text)).length, count);
  },
});

async function lastOf<T>(partials: AsyncIterable<T>): Promise<T> {
  let last: T;
  for await (last of partials);
  return last!;
}

export const results: Features = {
  "A result, rows": ofRows((reader) => reader.rows()),
  "`partials()`, rows": ofRows((reader) => lastOf(reader.rows().partials())),
  "`AsyncIterable<T>`, rows": ofRows(async (reader) => {
    const rows = [];
    for await (const row of reader.each()) rows.push(row);
    return rows;
  }),
  "`toResponse` and `readRun`, rows": ofRows((reader) =>
    lastOf(readRun<Row[]>(reader.rows().toResponse()).partials()),
  ),
  "`toResponse` and `readRun`, KB of text": {
    size: 20,
    prepare(size) {
      const reader = replying(prose(0, 1_000 * size));
      return () => lastOf(readRun<string>(reader.essay().toResponse()).partials());
    },
  },
  "`partials()` over Chat Completions, KB of text": {
    size: 20,
    prepare(size) {
      const text = prose(0, 1_000 * size);
      const frame = (choice: object): string => `data: ${JSON.stringify({ choices: [choice] })}\n\n`;
      const frames = text.match(/.{1,4}/gs)!.map((content) => frame({ delta: { content } }));
      const body = [...frames, frame({ delta: {}, finish_reason: "stop" }), "data: [DONE]\n\n"].join("");
      const fetch = async () => new Response(body, { headers: { "content-type": "text/event-stream" } });
      const model = openai("m", { baseURL: "http://bench.test/v1", apiKey: "bench", fetch });
      const reader = withOptions(new Reader(), { model });
      return async () => equal((await lastOf(reader.essay().partials())).trim(), text.trim());
    },
  },
  "A type parameter, records (half are named)": naming("choose", ({ id }) => `@${id + 1}`),
  "`Ref` and `Quote`, records (half are named)": naming("cite", ({ id }) => ({
    row: `@${id + 1}`,
    evidence: `no. ${id}.`,
  })),
  "One exact `Quote` in each KB, KB": quoting((passage) => passage),
  "One `Quote` in another case in each KB, KB": quoting((passage) => passage.toUpperCase()),
  "`split` with a `Quote` in each KB, KB": splitting(() => ({})),
  "`split` with a `memoryStore` too, KB": splitting(() => ({ store: memoryStore() })),
};
