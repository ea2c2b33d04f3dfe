import { createHash } from "node:crypto";
import { checkAnthropicSchemas } from "./schemas";
import { argumentsOf, checkNames, insist, pieces, readTools, type Face, type Seen, type Wire } from "./wire";

const USAGE = {
  input_tokens: 30,
  cache_read_input_tokens: 60,
  cache_creation_input_tokens: 10,
  output_tokens: 20,
  output_tokens_details: { thinking_tokens: 5 },
};

const blocksOf = ({ content }: Wire): Wire[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : content;

/** Thinking is bound to the model and to everything that came before it. */
function signature({ model, system, tools }: Wire, earlier: Wire[]): string {
  const text = JSON.stringify([model, system, tools, earlier], (key, value) =>
    key === "cache_control" ? undefined : value,
  );
  return createHash("sha256").update(text).digest("base64");
}

function inputOf(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return {};
  }
}

export const messages: Face = {
  inspect(body) {
    for (const name of ["temperature", "top_p", "top_k"]) {
      insist(!(name in body), `${name}: Extra inputs are not permitted`);
    }
    insist(body.max_tokens > 0, "max_tokens: Field required");
    insist(JSON.stringify(body).split('"cache_control"').length <= 5, "At most 4 blocks may be cached.");
    const ttls = JSON.stringify([
      body.tools,
      body.system,
      body.messages,
      { cache_control: body.cache_control },
    ]);
    insist(!/"ephemeral"\}.*"ttl":"1h"/.test(ttls), "A mark for 1h must not follow one for 5m.");
    const last = body.messages.at(-1);
    insist(
      last.role === "user" || blocksOf(last).at(-1).type === "server_tool_use",
      "Prefill is not supported.",
    );
    const results: Wire[] = [];
    let open: string[] = [];
    for (const [index, message] of body.messages.entries()) {
      const blocks = blocksOf(message);
      insist(blocks.length > 0, "A message must have content.");
      const answers = blocks.filter((block) => block.type === "tool_result");
      const first = blocks.slice(0, answers.length).map((block) => block.tool_use_id);
      insist(
        String(first) === String(open),
        "Each tool_use needs its tool_result, first in the next message.",
      );
      results.push(...answers);
      open = blocks.filter((block) => block.type === "tool_use").map((block) => block.id);
      for (const block of blocks) {
        insist(block.type !== "text" || block.text.trim(), "Text must not be blank.");
        if (block.type === "tool_use") {
          checkNames([block.name], 128);
          insist(block.input?.constructor?.name === "Object", "tool_use.input: Input should be a dictionary");
        }
        if (block.type !== "thinking") continue;
        const bound = block.signature === signature(body, body.messages.slice(0, index));
        insist(bound && !block.cache_control, "Invalid `signature` in `thinking` block.");
      }
    }
    checkNames(
      results.map((result) => result.tool_use_id),
      128,
    );
    const format = body.output_config?.format;
    const seen: Seen = {
      system: body.system?.[0].text ?? body.system ?? "",
      results: results.map(({ content }) => content[0].text ?? content),
      tools: readTools(body.tools, 128),
      format: format && { strict: true, schema: format.schema },
    };
    checkAnthropicSchemas(seen);
    return seen;
  },

  respond({ text, calls = [], thought, search, finish = "stop" }, body, serial) {
    const content: Wire[] = [];
    if (thought)
      content.push({ type: "thinking", thinking: thought, signature: signature(body, body.messages) });
    const citations = search && [{ type: "web_search_result_location", url: search.url, title: "A page" }];
    if (search) {
      const id = `srvtoolu_${serial}`;
      content.push(
        { type: "text", text: search.narration, citations: search.narrationCites ? citations : undefined },
        { type: "server_tool_use", id, name: "web_search", input: { query: "?" } },
        { type: "web_search_tool_result", tool_use_id: id, content: [] },
      );
    }
    if (text && finish !== "refusal") content.push({ type: "text", text, citations });
    for (const [index, call] of calls.entries()) {
      const id = call.id ?? `toolu_${serial}_${index}`;
      content.push({ type: "tool_use", id, name: call.name, input: inputOf(argumentsOf(call)) });
    }
    const stop_reason = {
      stop: calls.length ? "tool_use" : "end_turn",
      length: "max_tokens",
      refusal: "refusal",
    }[finish];
    const stop_details = finish === "refusal" ? { type: "refusal", category: null, explanation: text } : null;
    return {
      type: "message",
      role: "assistant",
      content,
      stop_reason,
      stop_details,
      usage: { ...structuredClone(USAGE), ...(search && { server_tool_use: { web_search_requests: 1 } }) },
    };
  },

  inputUsage: ({ total, read, written }) => ({
    input_tokens: total - read - written,
    cache_read_input_tokens: read,
    cache_creation_input_tokens: written,
  }),

  events({ content, stop_reason, stop_details, usage }) {
    const blocks = content.flatMap(
      ({ text, thinking, signature, input, citations = [], ...block }: Wire, index: number) => {
        const deltas = [
          ...pieces(text ?? "").map((text) => ({ type: "text_delta", text })),
          ...pieces(thinking ?? "").map((thinking) => ({ type: "thinking_delta", thinking })),
          ...citations.map((citation: Wire) => ({ type: "citations_delta", citation })),
          ...(signature ? [{ type: "signature_delta", signature }] : []),
          ...pieces(JSON.stringify(input) ?? "").map((partial_json) => ({
            type: "input_json_delta",
            partial_json,
          })),
        ];
        const empty = { text: text && "", thinking: thinking && "", input: input && {} };
        return [
          { type: "content_block_start", index, content_block: { ...block, ...empty } },
          ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
          { type: "content_block_stop", index },
        ];
      },
    );
    const { output_tokens, output_tokens_details, ...input } = usage;
    return [
      {
        type: "message_start",
        message: { role: "assistant", content: [], usage: { ...input, output_tokens: 1 } },
      },
      { type: "ping" },
      ...blocks,
      {
        type: "message_delta",
        delta: { stop_reason, stop_details },
        usage: { input_tokens: null, output_tokens, output_tokens_details },
      },
      { type: "message_stop" },
    ];
  },
};
