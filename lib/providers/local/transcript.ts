// The form for a model whose chat template has no tools, and which has therefore never seen a tool's result.
// Given one in a user's turn, such a model takes it for a new question and repeats its call. So the calls, their
// results and the answer are all lines of one turn of the model's, after examples that show how:
//
//   Call add({"x": 8, "y": 5})
//   Result: 13
//   Answer: {"result": 13}
import type { ChatHistoryItem } from "node-llama-cpp" with { "resolution-mode": "import" };
import { withoutCallingConvention } from "../../models/describe";
import { argumentsText, parseObject, uniqueCalls } from "../../models/calls";
import type { AssistantMessage, Message, ModelRequest, ToolMessage } from "../../models/model";
import { callableTools, spaced } from "../../models/tool-tags";
import { TypeScriptWriter } from "../../schema/json-schema/typescript";
import { resultText } from "../http/api";
import { asWritten, MOST_CALLS, type Form } from "./form";
import { choice, complement, repeat, sequence, type Rule } from "./grammar";
import { jsonGrammar } from "./json-grammar";
import { examples, RULES, type Task } from "./transcript-examples";

const ANSWER = "Answer: ";
/** A call is one line, since JSON escapes line breaks. */
const CALL = /^Call ([\w-]+)\((.*)\)$/s;
const ANY_TEXT = repeat({ ranges: complement([]) });

export class TranscriptForm implements Form {
  readonly history: ChatHistoryItem[];
  readonly grammar: Rule;

  constructor(private readonly request: ModelRequest) {
    const turns = [...examples(request.result ? "json" : "text"), request].flatMap(turnsOf);
    const open = turns.at(-1)?.type === "model" ? `${turns.pop()!.text}\n` : undefined;
    this.history = [
      { type: "system", text: RULES },
      ...turns.map(({ type, text }): ChatHistoryItem =>
        type === "user" ? { type, text } : { type, response: [text] },
      ),
      { type: "model", response: open ? [open] : [] },
    ];

    const { tools, required } = callableTools(request);
    const call = choice(
      ...tools.map(({ name, parameters }) => sequence(`Call ${name}(`, jsonGrammar(parameters), ")")),
    );
    // The reply ends where the model would go on to invent a result.
    const calls = sequence(call, "\n", repeat(sequence(call, "\n"), 0, MOST_CALLS - 1), "Result");
    const answer = sequence(ANSWER, request.result ? jsonGrammar(request.result) : ANY_TEXT);
    this.grammar = tools.length === 0 ? answer : required ? calls : choice(calls, answer);
  }

  contentSoFar(text: string): string {
    return text.startsWith(ANSWER) ? text.slice(ANSWER.length) : "";
  }

  read(text: string): AssistantMessage {
    const lines = text.startsWith(ANSWER) ? [] : text.split("\n");
    const calls = lines.flatMap((line) => {
      const [, name, args] = CALL.exec(line) ?? [];
      return name && args ? [{ id: "", name, arguments: args }] : [];
    });
    if (calls.length === 0) return { role: "assistant", content: this.contentSoFar(text) };
    return { role: "assistant", content: "", calls: uniqueCalls(calls, this.request.messages) };
  }
}

interface Turn {
  type: "user" | "model";
  text: string;
}

/** The task is described in its first turn, beside its first input. */
function turnsOf(task: Task): Turn[] {
  const turns: Turn[] = [{ type: "user", text: describe(task) }];
  for (const message of task.messages) {
    const type = message.role === "user" ? "user" : "model";
    const last = turns.at(-1)!;
    if (last.type === type) last.text += `\n${lineOf(message)}`;
    else turns.push({ type, text: lineOf(message) });
  }
  return turns;
}

function describe({ system, tools, result }: Task): string {
  const writer = new TypeScriptWriter();
  const functions = tools.map(
    ({ name, description, parameters }) =>
      `- ${name}(${writer.type(parameters)})${description ? `: ${description}` : ""}`,
  );
  const format = result && `Answer format: ${writer.type(result)}`;
  const task = withoutCallingConvention(system);
  return [
    tools.length > 0 && "Functions:",
    ...functions,
    format,
    ...writer.declarations,
    task && `Task: ${task}`,
  ]
    .filter(Boolean)
    .join("\n");
}

function lineOf(message: Message): string {
  if (message.role === "user")
    return parseObject(message.content) ? `Input: ${spaced(message.content)}` : message.content;
  if (message.role === "tool") return `Result: ${oneLine(message)}`;
  if (!message.calls) return ANSWER + asWritten(message.content);
  return message.calls.map((call) => `Call ${call.name}(${spaced(argumentsText(call))})`).join("\n");
}

/** As JSON on one line, no text in a result can pose as a call or as the answer. */
function oneLine(message: ToolMessage): string {
  const text = resultText(message);
  try {
    JSON.parse(text);
    return text.includes("\n") ? spaced(text) : text;
  } catch {
    return JSON.stringify(text);
  }
}
