import { LlmethodError } from "../errors";
import type { AiSdkModel } from "../providers/ai-sdk/types";
import { uniqueCalls } from "./calls";
import { withResult } from "./describe";
import { memo, memoMessage } from "../memo";
import type { Delta, Message, Model, ToolDefinition } from "./model";
import { readCalls } from "./prompted-calls";
import { wrapModels } from "./resolve";
import { beforeCalls, callableTools, CLOSE, OPEN, writeCalls, writeResult } from "./tool-tags";

const NO_TOOLS: readonly ToolDefinition[] = [];

/** Tool calling for a model that has none: the tools are described in the prompt, and calls are read from text. */
export function promptedTools(choice: Model | AiSdkModel | string): Model {
  return wrapModels([choice], ([model]) => prompting(model!));
}

function prompting(model: Model): Model {
  return {
    id: `promptedTools(${model.id})`,
    identity: () => "promptedTools",
    async reply(request) {
      const { result, onDelta } = request;
      const { tools, required } = callableTools(request);
      const prefix = asText(request.messages.slice(0, request.stablePrefix ?? 0));
      const plain = {
        ...request,
        messages: asText(request.messages),
        stablePrefix: prefix.length,
        tools: NO_TOOLS,
        toolChoice: undefined,
      };
      if (tools.length === 0) return model.reply(plain);

      const rule = required
        ? "You must call a tool now."
        : "The results come back in <tool_response> tags. When you need no more calls, answer without any tags.";
      const system = `${request.system}\n\n${describeTools(tools)}\n${rule}`.trimStart();
      const prose = onDelta && proseOnly(onDelta);
      const reply = await model.reply({
        ...plain,
        system: result ? withResult(system, result) : system,
        result: undefined,
        onDelta: prose?.onDelta,
      });
      const { content, calls } = readCalls(reply.message.content);
      // A server may have recognised the tags and taken the calls out itself.
      calls.push(...(reply.message.calls ?? []));
      if (required && calls.length === 0 && reply.finish === "stop") {
        throw new LlmethodError(
          "model",
          `${model.id} called no tool, though toolChoice requires one, and a prompt cannot force it to.`,
          { usage: reply.usage },
        );
      }
      prose?.finish(content);
      if (calls.length === 0) return result ? { ...reply, unconstrained: true } : reply;
      return {
        ...reply,
        message: { role: "assistant", content, calls: uniqueCalls(calls, request.messages) },
      };
    },
  };
}

/** In plain words: the model behind `promptedTools` was not trained on any wording. */
const describeTools = memo((tools: readonly ToolDefinition[]) =>
  [
    "You can call these tools:",
    ...tools.map(({ name, description, parameters }) => JSON.stringify({ name, description, parameters })),
    "",
    "To call a tool, write a line in this form for each call, and then stop:",
    `${OPEN}{"name": "the tool's name", "arguments": {"parameter": "value"}}${CLOSE}`,
  ].join("\n"),
);

const converted = memoMessage((message): Message => {
  if (message.role === "tool") return { role: "user", content: writeResult(message), media: message.media };
  return message.role === "assistant" && message.calls
    ? { role: "assistant", content: writeCalls(message) }
    : message;
});

/** The results of a turn become one message, since many chat templates insist that roles alternate. */
function asText(messages: readonly Message[]): Message[] {
  const plain: Message[] = [];
  messages.forEach((message, index) => {
    const [last, next] = [plain.at(-1), converted(message)];
    if (messages[index - 1]?.role === "tool" && last?.role === "user" && next.role === "user") {
      const media = [...(last.media ?? []), ...(next.media ?? [])];
      plain[plain.length - 1] = { role: "user", content: `${last.content}\n${next.content}`, media };
    } else plain.push(next);
  });
  return plain;
}

/** Passes text on until a call may be starting, and the rest once the reply shows what was prose. */
function proseOnly(onDelta: (delta: Delta) => void): {
  onDelta(delta: Delta): void;
  finish(content: string): void;
} {
  let [held, passed, closed] = ["", 0, false];
  const pass = (text: string): void => {
    passed += text.length;
    if (text) onDelta({ type: "text", text });
  };
  return {
    onDelta(delta) {
      if (delta.type === "restart") [held, passed, closed] = ["", 0, false];
      if (delta.type !== "text") return onDelta(delta);
      if (closed) return;
      const text = held + delta.text;
      closed = text.includes(OPEN);
      const safe = beforeCalls(text);
      held = text.slice(safe.length);
      pass(safe);
    },
    finish: (content) => pass(content.slice(passed)),
  };
}
