import { checkOpenAISchemas } from "./schemas";
import {
  argumentsOf,
  checkNames,
  insist,
  pieces,
  readTools,
  textIn,
  type Face,
  type Seen,
  type Wire,
} from "./wire";

const USAGE = {
  input_tokens: 100,
  output_tokens: 20,
  input_tokens_details: { cached_tokens: 60 },
  output_tokens_details: { reasoning_tokens: 5 },
};

export const responses: Face = {
  inspect(body) {
    insist(body.store === false, "This server stores nothing.");
    insist(!("max_tokens" in body), "Unsupported parameter.");
    insist(!/"parsed(_arguments)?":/.test(JSON.stringify(body.input)), "Unknown parameter in 'input'.");
    const ofType = (type: string): Wire[] => body.input.filter((item: Wire) => item.type === type);
    const [calls, outputs] = [ofType("function_call"), ofType("function_call_output")];
    const ids = calls.map((call) => call.call_id);
    checkNames(ids, 64);
    insist(String(ids) === String(outputs.map((output) => output.call_id)), "Each call needs one output.");
    for (const item of ofType("reasoning")) {
      insist(
        item.encrypted_content === `${body.model} ${item.id}`,
        "The encrypted content could not be verified.",
      );
    }
    for (const { call_id, name } of calls) {
      checkNames([name], 64);
      const serial = /^fcall_thought(\d+)/.exec(call_id)?.[1];
      const whole = !serial || ofType("reasoning").some((item) => item.id === `rs_${serial}`);
      insist(whole, "A call came without its 'reasoning' item.");
    }
    const seen: Seen = {
      system:
        body.instructions ?? textIn(body.input.find((item: Wire) => item.role === "developer")?.content),
      results: outputs.map(({ output }) => textIn(output)),
      tools: readTools(body.tools, 64),
      format: body.text?.format,
    };
    checkOpenAISchemas(seen);
    return seen;
  },

  respond({ text, calls = [], thought, search, finish = "stop" }, body, serial) {
    const output: Wire[] = [];
    if (thought) {
      const [id, summary] = [`rs_${serial}`, [{ type: "summary_text", text: thought }]];
      output.push({ type: "reasoning", id, summary, encrypted_content: `${body.model} ${id}` });
    }
    const annotations = search ? [{ type: "url_citation", url: search.url, title: "A page" }] : [];
    if (search) {
      const content = [
        {
          type: "output_text",
          text: search.narration,
          annotations: search.narrationCites ? annotations : [],
        },
      ];
      output.push(
        { type: "message", role: "assistant", content },
        { type: "web_search_call", id: `ws_${serial}` },
      );
    }
    if (text !== undefined) {
      const part =
        finish === "refusal"
          ? { type: "refusal", refusal: text }
          : { type: "output_text", text, annotations };
      output.push({
        type: "message",
        id: `msg_${serial}`,
        role: "assistant",
        status: "completed",
        content: [part],
      });
    }
    for (const [index, call] of calls.entries()) {
      const call_id = call.id ?? `fcall_${thought ? "thought" : ""}${serial}_${index}`;
      output.push({
        type: "function_call",
        id: `fc_${serial}_${index}`,
        call_id,
        name: call.name,
        arguments: argumentsOf(call),
      });
    }
    const cut = finish === "length" && {
      status: "incomplete",
      incomplete_details: { reason: "max_output_tokens" },
    };
    return {
      object: "response",
      status: "completed",
      error: null,
      output,
      usage: structuredClone(USAGE),
      ...cut,
    };
  },

  inputUsage: ({ total, read, written }) => ({
    input_tokens: total,
    input_tokens_details: { cached_tokens: read, cache_write_tokens: written },
  }),

  events(response) {
    const deltas = (type: string, text = "") =>
      pieces(text).map((delta) => ({ type: `response.${type}.delta`, delta }));
    return [
      { type: "response.created", response: { ...response, status: "in_progress", output: [], usage: null } },
      ...response.output.flatMap((item: Wire, output_index: number) => [
        {
          type: "response.output_item.added",
          output_index,
          item: { type: item.type, id: item.id, phase: item.phase },
        },
        ...deltas("reasoning_summary_text", item.summary?.[0]?.text),
        ...deltas("output_text", item.content?.[0].text),
        ...deltas("refusal", item.content?.[0].refusal),
        ...deltas("function_call_arguments", item.arguments),
        { type: "response.output_item.done", output_index, item },
      ]),
      { type: `response.${response.status}`, response },
    ];
  },
};
