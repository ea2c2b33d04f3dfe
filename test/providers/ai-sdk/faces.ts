import { EventStreamCodec } from "@smithy/eventstream-codec";
import { argumentsOf, checkNames, insist, pieces, type Turn, type Wire } from "../../support/servers/wire";

export interface Seen {
  system: string;
  results: string[];
  tools: { name: string; schema: Wire }[];
  /** The schema that the answer is held to. */
  format?: Wire;
}

/** One native API's half of the server. Every reply has 100 input tokens (60 cached) and 20 output tokens. */
export interface Face {
  /** Throws a `Rejection` for what the real API is known to reject. */
  inspect(body: Wire): Seen;
  respond(turn: Turn, body: Wire, serial: number): Wire;
  /** The same response as a stream. The last two frames, or fewer, end it. */
  frames(response: Wire): (string | Uint8Array)[];
  error(message: string, status: number): Wire;
  errorFrame(message: string): string | Uint8Array;
}

const sse = (data: unknown) => `data: ${JSON.stringify(data)}\n\n`;
const parsed = (call: { args?: object | string }) => (typeof call.args === "string" ? {} : (call.args ?? {}));

const googleError = (message: string, code: number) => ({ error: { code, message, status: "UNKNOWN" } });

export const google: Face = {
  inspect({ contents, systemInstruction, tools, generationConfig }) {
    const declared: Wire[] = tools?.[0].functionDeclarations ?? [];
    insist(
      !declared.length || !generationConfig.responseMimeType,
      "Function calling with JSON is unsupported.",
    );
    const having = (content: Wire, key: string): Wire[] =>
      content?.parts.filter((part: Wire) => part[key]) ?? [];
    contents.forEach((content: Wire, index: number) => {
      insist(content.parts.length > 0, "contents.parts must not be empty.");
      const calls = having(content, "functionCall");
      insist(!calls[0] || calls[0].thoughtSignature, "A function call is missing a thought_signature.");
      insist(
        calls.length === having(contents[index + 1], "functionResponse").length,
        "One response for each call.",
      );
    });
    return {
      system: systemInstruction?.parts[0].text ?? "",
      results: contents
        .flatMap((content: Wire) => having(content, "functionResponse"))
        .map(({ functionResponse: { response } }: Wire) => response.content ?? response.error),
      tools: declared.map((tool) => ({
        name: tool.name,
        schema: tool.parametersJsonSchema ?? tool.parameters,
      })),
      format: generationConfig.responseJsonSchema ?? generationConfig.responseSchema,
    };
  },
  respond({ text, calls = [], thought, finish = "stop" }, _body, serial) {
    const parts = [
      ...(thought ? [{ text: thought, thought: true }] : []),
      ...(text ? [{ text }] : []),
      ...calls.map((call, index) => ({
        functionCall: { id: call.id, name: call.name, args: parsed(call) },
        thoughtSignature: index === 0 ? `signed-${serial}` : undefined,
      })),
    ];
    const finishReason =
      { stop: "STOP", length: "MAX_TOKENS", refusal: "SAFETY" }[finish as string] ?? finish;
    return {
      candidates: [{ content: { role: "model", parts }, finishReason }],
      usageMetadata: {
        promptTokenCount: 100,
        cachedContentTokenCount: 60,
        candidatesTokenCount: 15,
        thoughtsTokenCount: 5,
      },
    };
  },
  frames({ candidates: [{ content, finishReason }], usageMetadata }) {
    const parts = content.parts.flatMap((part: Wire) =>
      part.text ? pieces(part.text).map((text) => ({ ...part, text })) : [part],
    );
    return [
      ...parts.map((part: Wire) => sse({ candidates: [{ content: { role: "model", parts: [part] } }] })),
      sse({ candidates: [{ finishReason }], usageMetadata }),
      "\n",
    ];
  },
  error: googleError,
  errorFrame: (message) => sse(googleError(message, 503)),
};

const mistralError = (message: string) => ({
  object: "error",
  message,
  type: "error",
  param: null,
  code: null,
});

export const mistral: Face = {
  inspect({ messages, tools = [], response_format }) {
    messages.forEach((message: Wire, index: number) => {
      const after = messages[index - 1]?.role;
      insist(!(message.role === "user" && after === "tool"), "Unexpected role 'user' after role 'tool'.");
      insist(
        message.role !== "assistant" || message.content || message.tool_calls,
        "An empty assistant message.",
      );
      for (const call of message.tool_calls ?? []) {
        insist(/^[a-zA-Z0-9]{9}$/.test(call.id), "A tool call id must be a-z, A-Z, 0-9, with a length of 9.");
        checkNames([call.function.name], 64);
      }
    });
    return {
      system: messages.find((message: Wire) => message.role === "system")?.content ?? "",
      results: messages
        .filter((message: Wire) => message.role === "tool")
        .map((message: Wire) => message.content),
      tools: tools.map(({ function: tool }: Wire) => ({ name: tool.name, schema: tool.parameters })),
      format: response_format?.json_schema.schema,
    };
  },
  respond({ text = "", calls, thought, finish = "stop" }, _body, serial) {
    const thinking = { type: "thinking", thinking: [{ type: "text", text: thought }] };
    const message = {
      role: "assistant",
      content: thought ? [thinking, { type: "text", text }] : text,
      tool_calls: calls?.map((call, index) => ({
        index,
        id: call.id ?? `m${serial}x${index}`.padEnd(9, "z"),
        function: { name: call.name, arguments: argumentsOf(call) },
      })),
    };
    const finish_reason = finish === "stop" && calls ? "tool_calls" : finish;
    const usage = { prompt_tokens: 100, completion_tokens: 20, total_tokens: 120, num_cached_tokens: 60 };
    return { object: "chat.completion", choices: [{ index: 0, message, finish_reason }], usage };
  },
  frames({ choices: [{ message, finish_reason }], usage }) {
    const contents = typeof message.content === "string" ? pieces(message.content) : [message.content];
    const deltas = [...contents.map((content) => ({ content })), { tool_calls: message.tool_calls }];
    return [
      ...deltas.map((delta) => sse({ choices: [{ index: 0, delta }] })),
      sse({ choices: [{ index: 0, delta: {}, finish_reason }], usage }),
      "data: [DONE]\n\n",
    ];
  },
  error: mistralError,
  errorFrame: (message) => sse(mistralError(message)),
};

const codec = new EventStreamCodec(
  (bytes) => Buffer.from(bytes).toString(),
  (text) => Buffer.from(text),
);

function awsFrame(name: string, payload: object, kind = "event") {
  const header = (value: string) => ({ type: "string" as const, value });
  const headers = { ":message-type": header(kind), [`:${kind}-type`]: header(name) };
  return codec.encode({ headers, body: Buffer.from(JSON.stringify(payload)) });
}

export const bedrock: Face = {
  inspect({ messages, system = [], toolConfig }) {
    messages.forEach((message: Wire, index: number) => {
      insist(message.role === (index % 2 ? "assistant" : "user"), "Roles must alternate, from the user.");
      insist(message.content.length > 0, "The content field is empty.");
      for (const { text, toolUse } of message.content) {
        insist(text === undefined || text.trim(), "The text field is blank.");
        if (!toolUse) continue;
        insist(toolConfig, "The toolConfig field must be defined when using toolUse blocks.");
        checkNames([toolUse.name, toolUse.toolUseId], 64);
        const signed = message.content[0].reasoningContent?.reasoningText.signature === "signed";
        insist(signed || !toolUse.toolUseId.startsWith("thought"), "The reasoning of a tool turn is absent.");
      }
    });
    const tools: Seen["tools"] = (toolConfig?.tools ?? []).map(({ toolSpec }: Wire) => ({
      name: toolSpec.name,
      schema: toolSpec.inputSchema.json,
    }));
    return {
      system: system[0]?.text ?? "",
      results: messages
        .flatMap((message: Wire) => message.content)
        .flatMap(({ toolResult }: Wire) => toolResult?.content[0].text ?? []),
      // The package asks for a result by forcing a call of a tool with this name.
      tools: tools.filter(({ name }) => name !== "json"),
      format: tools.find(({ name }) => name === "json")?.schema,
    };
  },
  respond({ text, calls = [], thought, finish = "stop" }, body, serial) {
    const forced = finish === "stop" && text?.startsWith("{") && bedrock.inspect(body).format;
    const uses = forced ? [{ name: "json", args: JSON.parse(text!), id: undefined }] : calls;
    const content = [
      ...(thought ? [{ reasoningContent: { reasoningText: { text: thought, signature: "signed" } } }] : []),
      ...(text && !forced ? [{ text }] : []),
      ...uses.map((call, index) => ({
        toolUse: {
          toolUseId: call.id ?? `${thought ? "thought" : "use"}_${serial}_${index}`,
          name: call.name,
          input: parsed(call),
        },
      })),
    ];
    const stop = uses.length > 0 ? "tool_use" : "end_turn";
    return {
      output: { message: { role: "assistant", content } },
      stopReason: { stop, length: "max_tokens", refusal: "content_filtered" }[finish as string] ?? finish,
      usage: {
        inputTokens: 30,
        cacheReadInputTokens: 60,
        cacheWriteInputTokens: 10,
        outputTokens: 20,
        totalTokens: 120,
      },
    };
  },
  frames({ output, stopReason, usage }) {
    const blocks = output.message.content.flatMap(
      ({ text, toolUse, reasoningContent }: Wire, contentBlockIndex: number) => {
        const { input, ...start } = toolUse ?? {};
        const { signature, text: thought } = reasoningContent?.reasoningText ?? {};
        const deltas = [
          ...pieces(text ?? "").map((piece) => ({ text: piece })),
          ...pieces(JSON.stringify(input) ?? "").map((piece) => ({ toolUse: { input: piece } })),
          ...(thought ? [{ reasoningContent: { text: thought } }, { reasoningContent: { signature } }] : []),
        ];
        return [
          ...(toolUse
            ? [awsFrame("contentBlockStart", { contentBlockIndex, start: { toolUse: start } })]
            : []),
          ...deltas.map((delta) => awsFrame("contentBlockDelta", { contentBlockIndex, delta })),
          awsFrame("contentBlockStop", { contentBlockIndex }),
        ];
      },
    );
    return [...blocks, awsFrame("messageStop", { stopReason }), awsFrame("metadata", { usage })];
  },
  error: (message) => ({ message }),
  errorFrame: (message) => awsFrame("serviceUnavailableException", { message }, "exception"),
};
