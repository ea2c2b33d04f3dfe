// What comes before every task in a transcript. The wording was chosen with bench/accuracy/jobs.ts.
import type { Message, ModelRequest, ToolDefinition } from "../../models/model";
import type { Schema } from "../../schema/types";

export type Task = Pick<ModelRequest, "system" | "tools" | "result" | "messages">;

export const RULES =
  "Do each task. Call the functions that it needs, and never guess what one would return. If a result is not ready, call again. Then give the answer.";

const strings = (...names: string[]): Schema => ({
  type: "object",
  properties: Object.fromEntries(names.map((name) => [name, { type: "string" }])),
  required: names,
});

const director: ToolDefinition = {
  name: "director",
  description: "Get a film's director.",
  parameters: strings("title"),
};
const birthplace: ToolDefinition = {
  name: "birthplace",
  description: "Get a person's birthplace.",
  parameters: strings("person"),
};

const input = (args: object): Message => ({ role: "user", content: JSON.stringify(args) });
const answer = (value: string | object): Message => ({
  role: "assistant",
  content: typeof value === "string" ? value : JSON.stringify(value),
});
const called = ({ name }: ToolDefinition, args: object, content: string): Message[] => [
  { role: "assistant", content: "", calls: [{ id: name, name, arguments: JSON.stringify(args) }] },
  { role: "tool", callId: name, name, content },
];

/** One task that needs no function, and one that needs two. Their answers are of the same kind as the real one. */
export function examples(kind: "json" | "text"): Task[] {
  const json = kind === "json";
  return [
    {
      system: "Name the language of the text.",
      tools: [director],
      result: json ? strings("result") : undefined,
      messages: [input({ text: "Guten Tag!" }), answer(json ? { result: "German" } : "German")],
    },
    {
      system: json ? "Find who directed the film, and where the director was born." : "Answer the question.",
      tools: [director, birthplace],
      result: json ? strings("name", "town") : undefined,
      messages: [
        input(json ? { film: "Red Sky" } : { question: "Where was the director of Red Sky born?" }),
        ...called(director, { title: "Red Sky" }, "Jo Kim"),
        ...called(birthplace, { person: "Jo Kim" }, "Born in Leeds, in 1971."),
        answer(json ? { name: "Jo Kim", town: "Leeds" } : "The director was born in Leeds."),
      ],
    },
  ];
}
