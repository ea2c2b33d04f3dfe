// What the features are given: text, records, a class with tools, and models that cost next to nothing.
import { defineTool, human, llm, tool, withOptions, type Model, type Options } from "llmethod";
import { scripted, type Responder } from "llmethod/testing";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export type Action = () => unknown;

/** Each feature by name. Only the action that `prepare` returns is timed. */
export type Features = Record<string, { size: number; prepare(size: number): Action | Promise<Action> }>;

export const folder = mkdtempSync(join(tmpdir(), "llmethod-bench-"));

let paths = 0;
export const newPath = (ending = ""): string => join(folder, `${paths++}${ending}`);

export const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));

const SYLLABLES = "ka ro ti en mal su dor vi an pe lu st é ün 東 京 да".split(" ");
const VOCABULARY = 20_000;

/** Sentences of made-up words in three scripts, a few of them common and most rare. The same for the same seed. */
export function prose(seed: number, chars: number): string {
  let text = "";
  for (let state = Math.imul(seed + 1, 2_654_435_761); text.length < chars;) {
    state = (Math.imul(state, 1_103_515_245) + 12_345) >>> 0;
    for (let rank = Math.floor(VOCABULARY ** (state / 2 ** 32)); rank > 0; rank = Math.floor(rank / 17))
      text += SYLLABLES[rank % 17];
    const pause = (state >>> 8) % 60;
    text += pause === 0 ? ".\n\n" : pause < 5 ? ". " : " ";
  }
  return text.slice(0, chars);
}

export interface Row {
  id: number;
  title: string;
  due: Date;
}

export const rowsOf = (count: number): Row[] =>
  times(count, (id) => ({ id, title: `${prose(id, 24)} no. ${id}.`, due: new Date(id * 1e7) }));

const PAGES = times(50, (seed) => prose(seed, 2_000));
export const pageOf = (id: number): string => `Page ${id}. ${PAGES[id % PAGES.length]}`;

export class Desk {
  @tool()
  find(id: number): string {
    return pageOf(id);
  }
  @tool({ confirm: true })
  close(): void {}
  /** What is your PIN? */
  @tool()
  @human({ sensitive: true })
  async pin(): Promise<string> {}
  @llm({ maxSteps: Infinity })
  async answer(message: string): Promise<string> {}
  @llm({ tools: [] })
  async label(text: string): Promise<"a" | "b" | "c" | "d"> {}
}

export const desk = (model: Model, options?: Options): Desk => withOptions(new Desk(), { model, ...options });

export const find = (id: number) => ({ calls: [{ name: "find", args: { id } }] });

/** As `scripted`, but it keeps no requests, which would fill the heap over many actions. */
export function answering(respond: Responder, contextWindow?: number): Model {
  const model = scripted((request, index) => ((model.requests.length = 0), respond(request, index)));
  return { id: "bench", contextWindow, reply: model.reply };
}

/** Calls `find` for so many rounds, and then answers. A request without tools, such as a summary's, gets "ok". */
export function finding(rounds: number, contextWindow?: number): Model {
  let round = 0;
  return answering(({ tools }) => (tools.length > 0 && round < rounds ? find(round++) : "ok"), contextWindow);
}

export const toolsOf = (count: number) =>
  times(count, (at) =>
    defineTool({
      name: `tool_${at}`,
      description: prose(at, 150),
      parameters: { type: "object", properties: { a: { type: "string", description: prose(-at, 60) } } },
      run: () => "done",
    }),
  );

export const scriptOf = (tools: number): string =>
  times(tools, (at) => `name: t${at}\ndescription: Tool ${at}\n\n#!sys.echo\nJob ${at}.\n`).join("---\n");

export const csvOf = (rows: number): string =>
  `id,text\n${times(rows, (id) => `${id},"${prose(id, 120)}"\n`).join("")}`;
