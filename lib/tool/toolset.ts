import { LlmethodError } from "../errors";
import type { ToolDefinition } from "../models/model";
import type { Tool } from "./tool";

/** The tools of one run. Reuse a set, and models can reuse its serialised form. */
export class ToolSet {
  readonly tools: readonly Tool[];
  readonly definitions: readonly ToolDefinition[];
  readonly names: string[];
  /** Those that require something of the `inject` option. */
  readonly injected: readonly Tool[];
  readonly warnings: readonly string[];
  readonly #byName = new Map<string, Tool>();

  constructor(tools: Iterable<Tool>) {
    this.tools = [...new Set(tools)];
    for (const tool of this.tools) {
      if (this.#byName.has(tool.name)) {
        throw new LlmethodError(
          "setup",
          `two tools are named "${tool.name}". Give one of them another "name".`,
        );
      }
      this.#byName.set(tool.name, tool);
    }
    this.definitions = this.tools.map((tool) => tool.definition);
    this.names = [...this.#byName.keys()];
    this.injected = this.tools.filter((tool) => tool.parts.injects?.length);
    this.warnings = [...new Set(this.tools.flatMap((tool) => tool.parts.warnings ?? []))];
  }

  get(name: string): Tool | undefined {
    return this.#byName.get(name);
  }

  /** The tools that a saved run had, and no others: a run's tools stay fixed. */
  asSaved(names: readonly string[] | undefined): ToolSet {
    if (names === undefined || names === this.names) return this;
    const missing = names.find((name) => !this.get(name));
    if (missing !== undefined) {
      throw new LlmethodError(
        "setup",
        `the saved run had a tool "${missing}", which is not on offer now. Pass the same "tools" to resume.`,
      );
    }
    if (names.length === this.tools.length) return this;
    const saved = new Set(names);
    return new (this.constructor as typeof ToolSet)(this.tools.filter((tool) => saved.has(tool.name)));
  }
}

export const NO_TOOLS = new ToolSet([]);

/** A name for a built-in tool, which gives way to a user's tool of that name: `recall` becomes `recall_2`. */
export function freeName(name: string, taken: readonly string[]): string {
  let free = name;
  for (let count = 2; taken.includes(free); count++) free = `${name}_${count}`;
  return free;
}
