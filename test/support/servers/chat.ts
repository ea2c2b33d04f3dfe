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
  prompt_tokens: 100,
  completion_tokens: 20,
  prompt_tokens_details: { cached_tokens: 60 },
  completion_tokens_details: { reasoning_tokens: 5 },
};

function isJson(text: string): boolean {
  try {
    return typeof JSON.parse(text) === "object";
  } catch {
    return false;
  }
}

export const chat: Face = {
  inspect(body) {
    insist(!("n" in body) && !("stop" in body), "Unsupported parameter.");
    insist(body.tools?.length !== 0, "'tools' must not be empty.");
    insist(body.stream || !body.stream_options, "Options for a stream need a stream.");
    let open: string[] = [];
    for (const message of body.messages) {
      if (message.role === "tool") {
        insist(open.shift() === message.tool_call_id, "A 'tool' message must answer the call before it.");
        insist(
          textIn(message.content) && typeof textIn(message.content) === "string",
          "A 'tool' message holds only text.",
        );
        continue;
      }
      insist(open.length === 0, "Each call must be followed by its 'tool' message.");
      const calls: Wire[] = message.tool_calls ?? [];
      open = calls.map((call) => call.id);
      for (const call of calls) {
        checkNames([call.function.name], 64);
        insist(isJson(call.function.arguments), "Failed to parse the arguments of an earlier call.");
        insist(!call.id.startsWith("call_thought") || message.reasoning_content, "The reasoning is absent.");
      }
    }
    insist(open.length === 0, "Each call must be followed by its 'tool' message.");
    const results: Wire[] = body.messages.filter((message: Wire) => message.role === "tool");
    checkNames(
      results.map((result) => result.tool_call_id),
      40,
    );
    const seen: Seen = {
      system: textIn(body.messages.find((message: Wire) => message.role === "system")?.content),
      results: results.map((result) => textIn(result.content)),
      tools: readTools(
        body.tools?.map((tool: Wire) => tool.function),
        64,
      ),
      format: body.response_format?.json_schema,
    };
    checkOpenAISchemas(seen);
    return seen;
  },

  respond({ text, calls, thought, finish = "stop" }, _body, serial) {
    const message = {
      role: "assistant",
      content: finish === "refusal" ? null : (text ?? null),
      refusal: finish === "refusal" ? text : null,
      reasoning_content: thought,
      tool_calls: calls?.map((call, index) => ({
        id: call.id ?? `call_${thought ? "thought" : ""}${serial}_${index}`,
        type: "function",
        function: { name: call.name, arguments: argumentsOf(call) },
      })),
    };
    const finish_reason = finish === "length" ? "length" : calls ? "tool_calls" : "stop";
    return {
      object: "chat.completion",
      choices: [{ index: 0, message, finish_reason }],
      usage: structuredClone(USAGE),
    };
  },

  inputUsage: ({ total, read, written }) => ({
    prompt_tokens: total,
    prompt_tokens_details: { cached_tokens: read, cache_write_tokens: written },
  }),

  events({ choices: [{ message, finish_reason }], usage }, body) {
    const deltas = [
      { role: "assistant", content: "" },
      ...["reasoning_content", "content", "refusal"].flatMap((field) =>
        pieces(message[field] ?? "").map((piece) => ({ [field]: piece })),
      ),
      ...(message.tool_calls ?? []).flatMap(({ function: f, ...call }: Wire, index: number) => [
        { tool_calls: [{ index, ...call, function: { name: f.name, arguments: "" } }] },
        ...pieces(f.arguments).map((piece) => ({ tool_calls: [{ index, function: { arguments: piece } }] })),
      ]),
    ];
    return [
      ...deltas.map((delta) => ({ choices: [{ index: 0, delta, finish_reason: null }] })),
      { choices: [{ index: 0, delta: {}, finish_reason }] },
      ...(body.stream_options?.include_usage ? [{ choices: [], usage }] : []),
      "[DONE]",
    ];
  },
};
