import type { Schema, ToolDefinition } from "../../index";
import { canonical } from "../../internal";
import { extendsDescription, extendsPrompt, withoutAddresses } from "./fuller-docs";
import type { Settings } from "./format";
import { meaningOf } from "./schema-meaning";
import { isBuiltIn, usersInstructions } from "./wording";

interface Leniency {
  /** The request asks for a repair, and whether that keeps the tools on offer is our choice. */
  anyTools: boolean;
  /** The recording is of version 1, whose requests left out some doc comments and some paragraphs of others. */
  moreNotes: boolean;
}

function sameSchema(recorded: Schema | undefined, now: Schema | undefined, { moreNotes }: Leniency): boolean {
  if (!recorded || !now) return recorded === now;
  const [was, is] = [meaningOf(recorded), meaningOf(now)];
  if (was.type !== is.type || (!moreNotes && was.notes.size !== is.notes.size)) return false;
  const plain: (note: string) => string = moreNotes ? withoutAddresses : String;
  const present = new Set([...is.notes].map(plain));
  return [...was.notes].every((note) => present.has(plain(note)));
}

function sameTool(recorded: ToolDefinition, now: ToolDefinition, leniency: Leniency): boolean {
  if (isBuiltIn(recorded)) return true;
  const { parameters, description = "", ...rest } = recorded;
  return (
    canonical(rest) === canonical({ ...now, parameters: undefined, description: undefined }) &&
    (leniency.moreNotes
      ? extendsDescription(description, now.description ?? "")
      : description === (now.description ?? "")) &&
    sameSchema(parameters, now.parameters, leniency)
  );
}

/**
 * Today's settings, with the recorded form of each part in which the user changed nothing. So the result
 * equals `recorded` if the two match, and otherwise differs from it only by the user's changes.
 */
export function aligned(recorded: Settings, now: Settings, leniency: Leniency): Settings {
  const tools = new Map(recorded.tools?.map((tool) => [tool.name, tool]));
  const alignedTool = (tool: ToolDefinition): ToolDefinition => {
    const before = tools.get(tool.name);
    return before && sameTool(before, tool, leniency) ? before : tool;
  };
  // A recording may be older than the recall tool.
  const known = now.tools?.filter(
    (tool) => tools.has(tool.name) || !(tool.name === "recall" && isBuiltIn(tool)),
  );
  const sameSystem =
    usersInstructions(recorded.system) === usersInstructions(now.system) ||
    (leniency.moreNotes && extendsPrompt(recorded.system, now.system));
  return {
    ...now,
    system: sameSystem ? recorded.system : now.system,
    result: sameSchema(recorded.result, now.result, leniency) ? recorded.result : now.result,
    tools: leniency.anyTools ? recorded.tools : known?.map(alignedTool),
    toolChoice: leniency.anyTools ? recorded.toolChoice : now.toolChoice,
  };
}
