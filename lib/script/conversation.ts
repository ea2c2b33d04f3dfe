import type { Model, Options, Tool } from "../index";
import {
  ask,
  configured,
  mergeOptions,
  parseObject,
  Pause,
  resolveModel,
  resultCodec,
  ToolSet,
  type ActiveRun,
  type ResultCodec,
} from "../internal";
import type { ScriptTool } from "./directives";
import type { ToolInvocation } from "./session";

const INTERNAL_PROMPT =
  "You are a tool within a program. Carry out the instructions step by step, with the tools on offer where they help. Reply with the result alone, without commentary.";

export function internalPrompt({ internalPrompt, chat }: ScriptTool): string {
  return (internalPrompt ?? !chat) ? INTERNAL_PROMPT : "";
}

/** GPTScript sends no message for empty input, but some providers require one. */
export function userMessage(input: string): { role: "user"; content: string } {
  return { role: "user", content: /^\s*(\{\s*\})?\s*$/.test(input) ? "Follow your instructions." : input };
}

/** The caller's options are the defaults of every tool, and a tool's own directives beat them. */
export function modelOptions({ session, unit: { tool } }: ToolInvocation): Options {
  const given = mergeOptions([...configured(), ...session.layers]);
  const model = tool.modelName
    ? resolveModel([...configured(), ...session.layers, { model: qualified(tool.modelName) }])
    : session.defaultModel();
  return {
    model,
    temperature: tool.temperature ?? given.temperature,
    maxTokens: tool.maxTokens ?? given.maxTokens,
    providerOptions: given.providerOptions,
    maxRepairs: given.maxRepairs,
    maxToolResultChars: given.maxToolResultChars,
    compact: given.compact,
    toolSearch: given.toolSearch,
    cache: tool.cache === false || session.sensitive ? false : (given.cache ?? isIdentifiable(model)),
  };
}

/** Scripts name a model without its vendor. */
export function qualified(name: string): string {
  if (/^(openai:|anthropic:|local(:|$))/.test(name)) return name;
  return `${name.startsWith("claude-") ? "anthropic" : "openai"}:${name}`;
}

/** Two hand-made models, such as test doubles, may share an id and must not share replies. */
function isIdentifiable({ id, endpoint }: Model): boolean {
  return endpoint !== undefined || /^(openai|anthropic|local)\b/.test(id);
}

let text: ResultCodec | undefined;
let object: ResultCodec | undefined;

export function textCodec(): ResultCodec {
  return (text ??= resultCodec({ schema: { type: "string" } }));
}

/** The result is text either way. With `JSON Response`, it is the text of a JSON object. */
export function replyCodec({ jsonResponse }: ScriptTool): ResultCodec {
  const plain = textCodec();
  if (!jsonResponse) return plain;
  const json = (object ??= resultCodec({ schema: { type: "object", additionalProperties: {} } }));
  return {
    schema: json.schema,
    value: plain.value,
    item: undefined,
    outline: plain.outline,
    write: (value) => plain.write(value),
    async read(reply, options) {
      const read = await json.read(reply, options);
      if (!read.ok && read.notAnAnswer) return read;
      if (parseObject(reply)) return { ok: true, value: reply };
      return read.ok ? { ok: true, value: JSON.stringify(read.value) } : read;
    },
  };
}

/** As in GPTScript, a call finds its tool in any letter case. */
export class ScriptToolSet extends ToolSet {
  override get(name: string): Tool | undefined {
    return super.get(name) ?? this.tools.find((tool) => tool.name.toLowerCase() === name.toLowerCase());
  }
}

export function isTurn(pendingId: string): boolean {
  return /-turn-\d+$/.test(pendingId);
}

/** Shows the reply of a chat that has taken the conversation over, and gives the user's next message. */
export async function nextMessage(
  run: ActiveRun,
  { session }: ToolInvocation,
  reply: string,
): Promise<string> {
  const key = `turn-${run.liveState.messages.length}`;
  const id = `${run.liveState.id}-${key}`;
  const answer = textCodec().value;
  if (session.inChat && !run.record(key).answer && !Object.hasOwn(run.shared.answers, id)) {
    throw new Pause([{ type: "prompt", id, message: reply, schema: answer.schema, sensitive: false }]);
  }
  return (await ask(run, key, { message: reply, answer, sensitive: false })) as string;
}
