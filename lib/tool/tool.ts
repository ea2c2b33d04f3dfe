import { LlmethodError } from "../errors";
import type { HostedTool, ToolDefinition, ToolMessage } from "../models/model";
import { userArgumentsCodec, valueCodec } from "../schema";
import type { ArgumentsCodec, Codec, ResultCodec } from "../schema/codec/codec";
import { stringifyInOrder } from "../schema/key-order";
import { excludedKeys } from "../schema/codec/excluded";
import { asJson } from "../schema/json";
import type { Signature } from "../schema/signature";
import type { Checked, Encoded, Json, StandardSchema, UserSchema } from "../schema/types";
import { checkSettings } from "../settings";

/** A tool's parameter of this type is hidden from the model, and filled in by the run. */
export interface ToolContext<D = unknown> {
  /** How the analyser knows this type. Never set. */
  readonly "~llmethod"?: "context";
  /** Aborted when the run stops or the tool's time is up. */
  signal: AbortSignal;
  /** Unique, and the same after a resume or a retry: use it as an idempotency key. */
  callId: string;
  /** The `inject` option. */
  inject: D;
  /** A view of another decorated object, whose calls join this run. It also takes `task` or `runScript`. */
  nest<T extends object>(target: T): T;
  /** Tells listeners how the tool is getting on, in a `progress` event. The model does not hear it. */
  progress(data: unknown): void;
}

export interface ToolOptions<Args extends unknown[] = unknown[]> {
  name?: string;
  description?: string;
  /** Ask a person before running: always, or when the predicate says so. */
  confirm?: boolean | ((...args: Args) => boolean | Promise<boolean>);
  /** The tool changes nothing. MCP clients are told so. */
  readOnly?: boolean;
  /** `chatHandler` sends its arguments, its result and its `ToolError` to the client, and not only its name. */
  visible?: boolean;
  timeoutMs?: number;
  /** The tool's result is the run's answer. A sub-agent also gets the conversation so far. */
  handoff?: boolean;
}

export const TOOL_OPTIONS = ["name", "description", "confirm", "readOnly", "visible", "timeoutMs", "handoff"];

export interface ToolParts extends Omit<ToolOptions, "confirm"> {
  name: string;
  arguments: ArgumentsCodec;
  /** By default, any JSON. */
  result?: Codec;
  /** For a hand-off: the result with its `@Exclude({ toPlainOnly: true })` fields, which the run's caller gets. */
  full?: Pick<ResultCodec, "value" | "outline">;
  confirm?: boolean | ((args: unknown[], context: ToolContext) => boolean | Promise<boolean>);
  /** See `ConfirmRequest.detail`. */
  detail?: string;
  /** The properties that the `inject` option must have. */
  injects?: readonly string[];
  hosted?: HostedTool;
  /** For a `@tool` method, its instance. */
  owner?: object;
  /** Faults in the source that this tool came from. A run that offers it reports each as a `warning` event. */
  warnings?: readonly string[];
  /** It has a `Ref` or `Quote` parameter. Only a caller that checks those may use this `run`; the other refuses. */
  refers?: { signature: Signature; run: ToolParts["run"] };
  run(args: unknown[], context: ToolContext): unknown;
  /**
   * Recognises the job that `run` starts, if it does nothing else that matters. That job is then a sub-agent:
   * it may pause, and on resume `run` is called again and the job carries on.
   */
  delegate?(job: { kind: string; name: string; owner?: object }): boolean;
}

let anyJson: Codec | undefined;
const anything = (): Codec => (anyJson ??= valueCodec({ schema: {} }));

/** Encodes a value that has no declared type. */
export function encodeAnything(value: unknown): Checked<Encoded> {
  return anything().encode(value);
}

/** As `encodeAnything`, for a report such as progress, which must not fail for a value such as NaN. */
export function reportedJson(value: unknown): Json {
  return asJson(value ?? null, (owner, key) => excludedKeys(owner)?.(key));
}

/** Something that a model can call. */
export class Tool {
  readonly name: string;
  #definition: ToolDefinition | undefined;

  constructor(readonly parts: ToolParts) {
    this.name = parts.name;
    if (typeof this.name !== "string" || !/^[\w-]{1,64}$/.test(this.name)) {
      throw new LlmethodError(
        "setup",
        `The tool name ${JSON.stringify(this.name)} is one that providers reject. Give a "name" of 1 to 64 letters, digits, _ or -.`,
      );
    }
  }

  get definition(): ToolDefinition {
    const { name, description, arguments: codec, hosted } = this.parts;
    return (this.#definition ??= {
      name,
      ...(description && { description }),
      parameters: codec.schema,
      ...(hosted && { hosted }),
    });
  }

  get result(): Codec {
    return this.parts.result ?? anything();
  }

  /** The result as the `tool` hooks get it. `sentResult` makes it fit `result`. */
  get fullResult(): Codec {
    return this.parts.full?.value ?? this.result;
  }
}

/** What a tool returned, as the model reads it. Never empty, which providers reject. */
export function toolContent(
  value: unknown,
  { json, media }: Encoded,
): Pick<ToolMessage, "content" | "media"> {
  if (value === undefined && json === null) return { content: "Done." };
  const content = typeof json === "string" && json.trim() !== "" ? json : stringifyInOrder(json);
  return media?.length ? { content, media } : { content };
}

export interface ToolSpec<Args, D> extends ToolOptions<[args: Args, context: ToolContext<D>]> {
  name: string;
  /** JSON Schema, or a Standard Schema that can emit one, of an object. Leave it out if there are none. */
  parameters?: StandardSchema<Args> | UserSchema<Args>;
  run(args: Args, context: ToolContext<D>): unknown;
}

const NO_PARAMETERS = { type: "object", properties: {}, additionalProperties: false };

/** Makes a tool of a plain function, with no decorator and no build step. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- plain JSON Schema carries no static type
export function defineTool<Args = Record<string, any>, D = unknown>(spec: ToolSpec<Args, D>): Tool {
  const {
    name,
    description,
    readOnly,
    visible,
    timeoutMs,
    handoff,
    parameters = NO_PARAMETERS,
    confirm,
  } = spec;
  checkSettings(`defineTool ${JSON.stringify(name)}`, spec, [...TOOL_OPTIONS, "parameters", "run"]);
  if (typeof spec.run !== "function") {
    throw new LlmethodError("setup", `defineTool ${JSON.stringify(name)}: "run" must be a function.`);
  }
  return new Tool({
    name,
    description,
    readOnly,
    visible,
    timeoutMs,
    handoff,
    arguments: userArgumentsCodec(parameters),
    confirm:
      typeof confirm === "function"
        ? ([args], context) => confirm(args as Args, context as ToolContext<D>)
        : confirm,
    run: ([args], context) => spec.run(args as Args, context as ToolContext<D>),
  });
}
