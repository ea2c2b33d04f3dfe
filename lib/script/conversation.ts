import type { Model, Options, Tool } from "../index";
import {
  ask,
  configured,
  mergeOptions,
  namesModel,
  onSameServer,
  ownCredentials,
  parseObject,
  Pause,
  resolveModel,
  resultCodec,
  ToolSet,
  type ActiveRun,
  type Layer,
  type ResultCodec,
} from "../internal";
import type { ScriptTool } from "./directives";
import { unitError } from "./program";
import type { Session, ToolInvocation } from "./session";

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
export function modelOptions(invocation: ToolInvocation): Options {
  const { session } = invocation;
  const { tool } = invocation.unit;
  const given = mergeOptions([...configured(), ...session.layers]);
  const model = tool.modelName ? namedModel(invocation, qualified(tool.modelName)) : session.defaultModel();
  const { all, asked } = layersRound(session);
  const isUncached = [tool, ...asked].some(({ cache }) => cache === false) || session.sensitive;
  return {
    model,
    temperature: tool.temperature ?? given.temperature,
    maxTokens: tool.maxTokens ?? given.maxTokens,
    providerOptions: given.providerOptions,
    maxRepairs: given.maxRepairs,
    maxToolResultChars: given.maxToolResultChars,
    compact: given.compact,
    toolSearch: given.toolSearch,
    cache: isUncached ? false : (mergeOptions(all).cache ?? isIdentifiable(model)),
  };
}

/** The options of the script and of the runs round it, weakest first: all of them, and those that a caller gave. */
function layersRound({ root }: Session): { all: Layer[]; asked: Layer[] } {
  const jobs = root.lineage.map(({ job }) => job).reverse();
  const all = [...configured(), ...jobs.flatMap(({ declared, layers }) => [declared ?? {}, ...layers])];
  return { all: all as Layer[], asked: jobs.flatMap(({ layers }) => layers) as Layer[] };
}

/** A `Model` line chooses the model, but must not move a caller's requests to the key or server of the process. */
function namedModel({ session, unit }: ToolInvocation, name: string): Model {
  const { all, asked } = layersRound(session);
  const model = all.some(namesModel) && onSameServer(session.defaultModel(), name);
  if (model) return model;
  if (asked.some(({ apiKey, model }) => apiKey || ownCredentials(model).some(([, value]) => value))) {
    const problem = `the caller's key is for ${session.defaultModel().id}, and cannot be used for ${name}.`;
    throw unitError(unit, "modelName", `${problem} Remove this Model, or give a model of its vendor.`);
  }
  return resolveModel([...configured(), ...session.layers, { model: name }]);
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

/** The key of the question with which a chat that has this many messages asks for the next. */
export const turnKey = (messages: number): string => `turn-${messages}`;

export function isTurn(pendingId: string): boolean {
  return /-turn-\d+$/.test(pendingId);
}

/** Shows the reply of a chat that has taken the conversation over, and gives the user's next message. */
export async function nextMessage(
  run: ActiveRun,
  { session }: ToolInvocation,
  reply: string,
): Promise<string> {
  const key = turnKey(run.liveState.messages.length);
  const id = `${run.liveState.id}-${key}`;
  const answer = textCodec().value;
  if (session.inChat && !run.record(key).answer && !Object.hasOwn(run.shared.answers, id)) {
    throw new Pause([{ type: "prompt", id, message: reply, schema: answer.schema, sensitive: false }]);
  }
  return (await ask(run, key, { message: reply, answer, sensitive: false })) as string;
}
