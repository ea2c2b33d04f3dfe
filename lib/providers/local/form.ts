import { uniqueCalls } from "../../models/calls";
import { memo } from "../../models/memo";
import type { AssistantMessage, ModelRequest } from "../../models/model";
import { choice, complement, Position, rangesOf, repeat, type Rule, sequence } from "./grammar";
import { jsonGrammar } from "./json-grammar";
import { callHead, CLOSE, OPEN } from "./prompt";

/** A small model may never stop calling. It can ask for more in its next reply. */
const MOST_CALLS = 16;
/** A call is one line, since JSON escapes line breaks. */
const CALL = /^\{"name": ("[^"]*"), "arguments": (.*)\}$/s;

const grammarOf = memo(jsonGrammar);

/** The replies that a request allows, and how to read one. */
export class ReplyForm {
  /** Undefined if any text will do. */
  readonly grammar: Rule | undefined;
  /**
   * Small models often leave out the tags, and a call that the grammar refused would become a made-up answer.
   * So a reply may also be one bare call, unless a result could begin in the same way.
   */
  private readonly bareHeads: string[];

  constructor(private readonly request: ModelRequest) {
    const result = request.result && grammarOf(request.result);
    const bodies = new Map(
      request.tools.map(({ name, parameters }) => [callHead(name), sequence(grammarOf(parameters), "}")]),
    );
    const bare = [...bodies].filter(([head]) => !result || !Position.start(result).allows(head));
    this.bareHeads = bare.map(([head]) => head);

    const call = sequence("\n", { options: [...bodies] }, `\n${CLOSE}`);
    const afterTag = sequence(call, repeat(sequence(`\n${OPEN}`, call), 0, MOST_CALLS - 1));
    if (bodies.size === 0) this.grammar = result;
    else if (result)
      this.grammar = choice(result, sequence(OPEN, afterTag), ...bare.map((one) => sequence(...one)));
    else this.grammar = textOrCalls(afterTag, bare);
  }

  /** The part of an unfinished reply that is sure to be in its content. */
  contentSoFar(text: string): string {
    if (this.request.tools.length === 0) return text;
    if (this.bareHeads.some((head) => head.startsWith(text))) return "";
    const content = text.slice(0, this.callsStart(text));
    const tag = content.lastIndexOf("<");
    return (tag >= 0 && OPEN.startsWith(content.slice(tag)) ? content.slice(0, tag) : content).trimEnd();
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
    const { tools, result } = this.request;
    if (this.bareHeads.some((head) => text.startsWith(head))) return 0;
    // The tag may also stand inside a string of the result.
    const start = tools.length === 0 || (result && text.startsWith("{")) ? -1 : text.indexOf(OPEN);
    return start < 0 ? text.length : start;
  }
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
