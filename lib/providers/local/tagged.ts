// The form for a model that was trained on tools. The grammar holds it to <tool_call> tags, whatever its own form is.
import type { ChatHistoryItem } from "node-llama-cpp" with { "resolution-mode": "import" };
import { uniqueCalls } from "../../models/calls";
import { describeResult } from "../../models/describe";
import { memo } from "../../memo";
import type { AssistantMessage, Message, ModelRequest, ToolDefinition } from "../../models/model";
import * as tags from "../../models/tool-tags";
import { asWritten, MOST_CALLS, type Form } from "./form";
import { choice, complement, Position, rangesOf, repeat, type Rule, sequence } from "./grammar";
import { jsonGrammar } from "./json-grammar";

const { OPEN, CLOSE } = tags;
/** A call is one line, since JSON escapes line breaks. */
const CALL = /^\{"name": ("[^"]*"), "arguments": (.*)\}$/s;

export class TaggedForm implements Form {
  readonly history: ChatHistoryItem[];
  readonly grammar: Rule | undefined;
  /**
   * Small models often leave out the tags, and a call that the grammar refused would become a made-up answer.
   * So a reply may also be one bare call, unless a result could begin in the same way.
   */
  private readonly bareHeads: string[];
  private readonly mayCall: boolean;

  constructor(private readonly request: ModelRequest) {
    const { tools, required } = tags.callableTools(request);
    this.history = historyOf(request);
    this.mayCall = tools.length > 0;
    const result = request.result && jsonGrammar(request.result);
    const bodies = new Map(
      tools.map(({ name, parameters }) => [tags.callHead(name), sequence(jsonGrammar(parameters), "}")]),
    );
    const bare = [...bodies].filter(([head]) => !result || !Position.start(result).allows(head));
    this.bareHeads = bare.map(([head]) => head);

    const call = sequence("\n", { options: [...bodies] }, `\n${CLOSE}`);
    const afterTag = sequence(call, repeat(sequence(`\n${OPEN}`, call), 0, MOST_CALLS - 1));
    if (bodies.size === 0) this.grammar = result;
    else if (required) this.grammar = sequence(OPEN, afterTag);
    else if (result)
      this.grammar = choice(result, sequence(OPEN, afterTag), ...bare.map((one) => sequence(...one)));
    else this.grammar = textOrCalls(afterTag, bare);
  }

  contentSoFar(text: string): string {
    if (!this.mayCall) return text;
    if (this.bareHeads.some((head) => head.startsWith(text))) return "";
    const content = text.slice(0, this.callsStart(text));
    // The tag may also stand inside a string of the result.
    return this.isResult(text) ? content : tags.beforeCalls(content).trimEnd();
  }

  read(text: string): AssistantMessage {
    const start = this.callsStart(text);
    if (start === text.length) return { role: "assistant", content: text };
    const calls = text
      .slice(start)
      .split("\n")
      .flatMap((line) => {
        const [, name, args] = CALL.exec(line) ?? [];
        return name && args ? [{ id: "", name: JSON.parse(name) as string, arguments: args }] : [];
      });
    const content = text.slice(0, start).trimEnd();
    if (calls.length === 0) return { role: "assistant", content };
    return { role: "assistant", content, calls: uniqueCalls(calls, this.request.messages) };
  }

  /** Where the calls begin, or the end of the text if it has none. */
  private callsStart(text: string): number {
    if (this.bareHeads.some((head) => text.startsWith(head))) return 0;
    const start = !this.mayCall || this.isResult(text) ? -1 : text.indexOf(OPEN);
    return start < 0 ? text.length : start;
  }

  private isResult(text: string): boolean {
    return this.request.result !== undefined && text.startsWith("{");
  }
}

/** The part of the system prompt that offers tools, in the very words of Qwen's chat template. */
const describeTools = memo((tools: readonly ToolDefinition[]): string => {
  const signatures = tools.map(({ name, description, parameters }) =>
    tags.spaced(JSON.stringify({ type: "function", function: { name, description, parameters } })),
  );
  return [
    "# Tools\n\nYou may call one or more functions to assist with the user query.",
    `You are provided with function signatures within <tools></tools> XML tags:\n<tools>\n${signatures.join("\n")}\n</tools>`,
    `For each function call, return a json object with function name and arguments within ${OPEN}${CLOSE} XML tags:\n` +
      `${OPEN}\n{"name": <function-name>, "arguments": <args-json-object>}\n${CLOSE}`,
  ].join("\n\n");
});

function historyOf({ system, messages, tools, result }: ModelRequest): ChatHistoryItem[] {
  // The tools come last, where the default model's own template puts them.
  const parts = [system, result && describeResult(result), tools.length > 0 && describeTools(tools)];
  const instructions = parts.filter(Boolean).join("\n\n");
  const items: ChatHistoryItem[] = instructions ? [{ type: "system", text: instructions }] : [];
  messages.forEach((message, index) => {
    const last = items.at(-1);
    const text = written(message);
    if (message.role === "assistant") items.push({ type: "model", response: [text] });
    else if (last?.type === "user" && messages[index - 1]?.role === "tool") last.text += `\n${text}`;
    else items.push({ type: "user", text });
  });
  return [...items, { type: "model", response: [] }];
}

function written(message: Message): string {
  // Tokenizers read the tags even in plain text.
  if (message.role === "user") return tags.escapeTags(message.content);
  if (message.role === "tool") return tags.writeResult(message);
  return message.calls ? tags.writeCalls(message) : asWritten(message.content);
}

/** Any text, except that calls must follow the opening tag, and arguments must follow the head of a bare call. */
function textOrCalls(afterTag: Rule, bare: [head: string, body: Rule][]): Rule {
  const outside: Rule = { options: [] };
  const inTag: Rule = { options: [] };
  /** A rule for text that so far could still become one of `ways`. */
  function following(ways: [rest: string, then: Rule][], rule: Rule = { options: [] }): Rule {
    const arrived = ways.find(([rest]) => rest === "");
    if (arrived) return arrived[1];
    const firsts = [...new Set(ways.map(([rest]) => rest[0]!))];
    rule.options.push([], ["<", inTag], [{ ranges: complement(rangesOf(`<${firsts.join("")}`)) }, outside]);
    for (const first of firsts) {
      const onward = ways.filter(([rest]) => rest.startsWith(first));
      rule.options.push([first, following(onward.map(([rest, then]) => [rest.slice(1), then]))]);
    }
    return rule;
  }
  following([], outside);
  following([[OPEN.slice(1), afterTag]], inTag);
  return following(bare);
}
