import type {
  CallToolResult,
  ElicitRequestFormParams,
  ElicitResult,
  Progress,
} from "@modelcontextprotocol/server";
import { LlmethodError } from "../index";
import type { ConfirmRequest, Json, Options, Question, Run, RunEvent, Schema, ToolMessage } from "../index";
import {
  callTool,
  outside,
  escapeInvisible,
  startRun,
  type Tool,
  ToolSet,
  type JsonObject,
  type Layer,
} from "../internal";
import { contentBlock } from "./content";
import { formFor } from "./form";
import { progressNotification } from "./progress";

/** A tool that is served, with the instance and the view that it came from. */
export interface ServedTool {
  tool: Tool;
  instance: object;
  layers: readonly Layer[];
}

/** A form for the client's user to fill in. */
export interface Form {
  params: ElicitRequestFormParams;
  answer(result: ElicitResult): void;
}

type Outcome = ToolMessage & { json?: Json };

/** Ends a call for a reason that the client may know. */
class Refusal extends Error {}

/** Absent for a tool that gives nothing, or declares no type. */
export function outputSchema({ result: { schema } }: Tool): Schema | undefined {
  const typed = Object.keys(schema).some((keyword) => keyword !== "description");
  return typed && schema.type !== "null" ? schema : undefined;
}

/**
 * One call by a client. It outlives a request when it needs a person: the protocol has the server answer
 * with a form, and the client repeat the request with the form filled in.
 */
export class ServedCall {
  /** Tells the client, if the request that is open now asked for progress. */
  onProgress: ((progress: Progress) => void) | undefined;
  #progress: number | undefined;
  readonly #run: Run<Outcome>;
  readonly #forms: Form[] = [];
  #result: CallToolResult | undefined;
  #wake = (): void => undefined;

  constructor(
    { tool, instance, layers }: ServedTool,
    args: JsonObject,
    private readonly canAsk: boolean,
  ) {
    const tools = new ToolSet([tool]);
    const call = { id: "mcp", name: tool.name, arguments: JSON.stringify(args) };
    const declared: Options = {
      confirm: (request) => this.#confirm(request),
      prompt: (question) => this.#prompt(question),
      onEvent: Object.assign((event: RunEvent) => this.#forwardProgress(event), { live: false }),
      maxToolResultChars: Infinity,
      canDecline: false,
    };
    this.#run = outside(() =>
      startRun({
        kind: "mcp",
        name: `mcp.${tool.name}`,
        owner: instance,
        args: { json: args },
        declared,
        layers,
        perform: (run) => callTool(run, tools, call, "call"),
      }),
    );
    void this.#run
      .then((message) => succeeded(message, tool), failed)
      .then((outcome) => {
        this.#result = outcome;
        this.#wake();
      });
  }

  /** The result, or a form that stands in its way. */
  async next(): Promise<{ result: CallToolResult } | { form: Form }> {
    for (;;) {
      if (this.#result) return { result: this.#result };
      const form = this.#forms.shift();
      if (form) return { form };
      await new Promise<void>((resolve) => (this.#wake = resolve));
    }
  }

  readonly abort = (): void => this.#run.abort();

  #forwardProgress(event: RunEvent): void {
    if (event.type !== "progress") return;
    const notification = progressNotification(event.data, this.#progress);
    this.#progress = notification.progress;
    this.onProgress?.(notification);
  }

  #show(need: string, params: ElicitRequestFormParams): Promise<ElicitResult> {
    if (!this.canAsk) {
      throw new Refusal(
        `Refused: ${need}, and this client cannot ask its user. Use one that supports elicitation.`,
      );
    }
    return new Promise((answer) => {
      this.#forms.push({ params, answer });
      this.#wake();
    });
  }

  async #confirm({ name, args, detail }: ConfirmRequest): Promise<boolean> {
    const question = `Allow ${name} with ${JSON.stringify(args)}?${detail ? `\n${detail}` : ""}`;
    const { action } = await this.#show(`"${name}" needs approval`, {
      message: escapeInvisible(question),
      requestedSchema: { type: "object", properties: {} },
    });
    return action === "accept";
  }

  async #prompt({ message, schema, sensitive }: Question): Promise<unknown> {
    if (sensitive)
      throw new Refusal("Refused: this needs a sensitive answer, and MCP forbids those in forms.");
    const { requestedSchema, read } = formFor(schema);
    const { action, content } = await this.#show("this needs a person's answer", {
      message,
      requestedSchema,
    });
    if (action !== "accept") throw new Refusal("The user gave no answer.");
    try {
      return read(content ?? {});
    } catch {
      throw new Refusal("The user's answer was not JSON.");
    }
  }
}

/** The text is what a model would read, and a client wants the value too. Both are as the `tool` hooks left them. */
function succeeded({ content: text, media = [], isError, json }: Outcome, tool: Tool): CallToolResult {
  const content = [{ type: "text" as const, text }, ...media.map(contentBlock)];
  if (isError) return { content, isError };
  return json === undefined || !outputSchema(tool) ? { content } : { content, structuredContent: json };
}

/** As with a model, only a `ToolError`'s message is passed on: any other may name hosts, paths and data. */
function failed(error: unknown): CallToolResult {
  const code = error instanceof LlmethodError ? error.code : "handler";
  if (!(error instanceof Refusal) && code !== "aborted") console.error(error);
  const text = error instanceof Refusal ? error.message : `The call failed (${code}). See the server's log.`;
  return { content: [{ type: "text", text }], isError: true };
}
