// A Chat Completions server on node-llama-cpp, for a ChatML model at temperature 0, with just what run.mts needs.
// llama-server does as well, but conda-forge's build of it uses no AVX instructions to generate.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import type { Schema } from "llmethod";
import { getLlama, LlamaGrammarEvaluationState, type Token } from "node-llama-cpp";

const [modelPath, port = "8080"] = process.argv.slice(2);
if (!modelPath) throw new Error("Usage: npm run references:server -- MODEL.gguf [PORT]");

/** Each keeps the start of one prompt. Requests take turns: replies that were generated together had stray tokens. */
const SEQUENCES = 12;

interface Body {
  messages: { role: string; content: string }[];
  max_tokens: number;
  response_format: { json_schema: { schema: Schema } };
}

const literal = (value: unknown): string => JSON.stringify(JSON.stringify(value));

/** JSON on one line, with an optional space after a colon or a comma. A list must have bounds, and an item. */
function rule({ type, enum: values, items, minItems = 1, maxItems = 1, properties = {} }: Schema): string {
  if (values) return `(${values.map(literal).join(" | ")})`;
  if (type === "string") return String.raw`"\"" ([^"\\\x00-\x1f] | "\\" ["\\/bfnrt])* "\""`;
  if (type === "number") return `("0" | [1-9] [0-9]*) ("." [0-9]+)?`;
  if (type === "array") {
    const item = rule(items as Schema);
    return `"[" ${item} ("," " "? ${item}){${minItems - 1},${maxItems - 1}} "]"`;
  }
  const fields = Object.entries(properties).map(([key, part]) => `${literal(key)} ":" " "? ${rule(part)}`);
  return `"{" ${fields.join(' "," " "? ')} "}"`;
}

const llama = await getLlama({ gpu: false, maxThreads: 1 });
const model = await llama.loadModel({ modelPath });
const context = await model.createContext({ contextSize: 1024, sequences: SEQUENCES, threads: 1 });
/** The one that was used longest ago is first. */
const sequences = new Set(Array.from({ length: SEQUENCES }, () => context.getSequence()));

async function complete({ messages, max_tokens, response_format }: Body): Promise<object> {
  const turns = messages.map(({ role, content }) => `<|im_start|>${role}\n${content}<|im_end|>\n`);
  const prompt = model.tokenize(`${turns.join("")}<|im_start|>assistant\n`, true);
  // The sequence that already holds most of this prompt, or else the oldest.
  const [sequence] = [...sequences]
    .map((each) => ({ each, shared: each.compareContextTokens(prompt).firstDifferentIndex }))
    .sort((a, b) => Math.floor(b.shared / 16) - Math.floor(a.shared / 16))
    .map(({ each }) => each);
  sequences.delete(sequence);
  sequences.add(sequence);
  await sequence.adaptStateToTokens(prompt.slice(0, -1), false);
  const grammar = await llama.createGrammar({
    grammar: `root ::= ${rule(response_format.json_schema.schema)}`,
  });
  const grammarEvaluationState = new LlamaGrammarEvaluationState({ model, grammar });
  const reply: Token[] = [];
  const rest = prompt.slice(sequence.nextTokenIndex);
  for await (const token of sequence.evaluate(rest, { temperature: 0, grammarEvaluationState }))
    if (reply.push(token) === max_tokens) break;
  const message = { role: "assistant", content: model.detokenize(reply) };
  return {
    choices: [{ index: 0, message, finish_reason: reply.length === max_tokens ? "length" : "stop" }],
    usage: { prompt_tokens: prompt.length, completion_tokens: reply.length },
  };
}

let turn: Promise<object> = Promise.resolve({});
createServer(async (request, response) => {
  const body = (await json(request)) as Body;
  const completion = await (turn = turn.then(() => complete(body)));
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(completion));
}).listen(Number(port), "127.0.0.1", () => console.log(`Listening on http://127.0.0.1:${port}/v1`));
