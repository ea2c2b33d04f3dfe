import type * as Sdk from "@modelcontextprotocol/server";
import { newId, type JsonObject } from "../internal";
import { outputSchema, ServedCall, type Form, type ServedTool } from "./call";
import { loadServer } from "./peers";

interface Identity {
  name: string;
  version: string;
  instructions?: string;
}

/** A call whose form is with a client. */
interface OpenForm {
  call: ServedCall;
  form: Form;
  name: string;
  timer: NodeJS.Timeout;
}

const ANSWER_WITHIN_MS = 10 * 60_000;
const MAX_WAITING = 10_000;
const FORM = "form";

/** Answers `tools/list` and `tools/call`, on any transport and under either revision of the protocol. */
export class Service {
  readonly #sdk = loadServer();
  readonly #listed: Sdk.Tool[];
  /** By a random ticket, which is all that the client holds. It is good for one answer. */
  readonly #waiting = new Map<string, OpenForm>();

  constructor(
    private readonly tools: ReadonlyMap<string, ServedTool>,
    private readonly identity: Identity,
  ) {
    this.#listed = [...tools.values()].map(({ tool }) => {
      const { name, description, parameters } = tool.definition;
      const { readOnly } = tool.parts;
      return {
        name,
        description,
        inputSchema: { $schema: tool.parts.arguments.dialect, type: "object", ...parameters },
        outputSchema: outputSchema(tool),
        annotations: readOnly === undefined ? undefined : { readOnlyHint: readOnly },
      } as Sdk.Tool;
    });
  }

  /** The SDK wants a server for each connection, and under the 2026 revision for each HTTP request. */
  readonly create = ({ era }: Pick<Sdk.McpRequestContext, "era">): Sdk.Server => {
    const { instructions, ...info } = this.identity;
    const server = new this.#sdk.Server(info, {
      capabilities: { tools: {} },
      instructions,
      inputRequired: { maxRounds: 1000, roundTimeoutMs: ANSWER_WITHIN_MS },
    });
    server.setRequestHandler("tools/list", () => ({ tools: this.#listed }));
    server.setRequestHandler("tools/call", async ({ params }, { mcpReq }) => {
      const { name, arguments: args = {} } = params;
      const served = this.tools.get(name);
      if (!served) throw this.#invalid(`There is no tool "${name}".`);
      const envelope = mcpReq.envelope as Record<string, Sdk.ClientCapabilities> | undefined;
      const client =
        era === "modern"
          ? envelope?.[this.#sdk.CLIENT_CAPABILITIES_META_KEY]
          : server.getClientCapabilities();
      const forms = client?.elicitation && (client.elicitation.form || !client.elicitation.url);
      const ticket = mcpReq.requestState<string>();
      mcpReq.signal.throwIfAborted();
      const call =
        ticket === undefined
          ? new ServedCall(served, args as JsonObject, Boolean(forms))
          : this.#answer(ticket, name, mcpReq.inputResponses);

      const progressToken = mcpReq._meta?.progressToken;
      call.onProgress = (progress) => {
        if (progressToken === undefined) return;
        // A client that has gone cannot be told, and that is no reason to stop the tool.
        mcpReq
          .notify({ method: "notifications/progress", params: { ...progress, progressToken } })
          .catch(() => undefined);
      };
      mcpReq.signal.addEventListener("abort", call.abort);
      const next = await call.next();
      // Under the 2026 revision this request is now over. Before it, one request lasts through every form.
      if (era === "modern") mcpReq.signal.removeEventListener("abort", call.abort);
      if ("form" in next) return this.#ask(call, next.form, name);
      return server.projectCallToolResult(next.result, outputSchema(served.tool));
    });
    return server;
  };

  close(): void {
    for (const ticket of this.#waiting.keys()) this.#take(ticket)?.call.abort();
  }

  #ask(call: ServedCall, form: Form, name: string): Sdk.InputRequiredResult {
    const { inputRequired } = this.#sdk;
    if (this.#waiting.size >= MAX_WAITING) this.#take(this.#waiting.keys().next().value!)?.call.abort();
    const ticket = newId();
    const timer = setTimeout(() => this.#take(ticket)?.call.abort(), ANSWER_WITHIN_MS).unref();
    this.#waiting.set(ticket, { call, form, name, timer });
    return inputRequired({
      inputRequests: { [FORM]: inputRequired.elicit(form.params) },
      requestState: ticket,
    });
  }

  #answer(ticket: string, name: string, responses: Record<string, unknown> | undefined): ServedCall {
    const waiting = this.#waiting.get(ticket);
    if (waiting?.name !== name) {
      throw this.#invalid("This question has expired, or was answered already. Call the tool again.");
    }
    this.#take(ticket);
    const response = this.#sdk.inputResponse(responses, FORM);
    waiting.form.answer(response.kind === "elicit" ? (response as Sdk.ElicitResult) : { action: "cancel" });
    return waiting.call;
  }

  #take(ticket: string): OpenForm | undefined {
    const waiting = this.#waiting.get(ticket);
    this.#waiting.delete(ticket);
    clearTimeout(waiting?.timer);
    return waiting;
  }

  #invalid(message: string): Error {
    return new this.#sdk.ProtocolError(this.#sdk.ProtocolErrorCode.InvalidParams, message);
  }
}
