import { LlmethodError, ToolError } from "../index";
import {
  adoptOptions,
  callTool,
  check,
  contextFor,
  optionsOf,
  parseExactObject,
  runLoop,
  Tool,
  ToolSet,
  type ActiveRun,
  type Expected,
  type Merged,
} from "../internal";
import { argumentsOf, argumentText, bind, bindFilter } from "./arguments";
import { internalPrompt, modelOptions, nextMessage, replyCodec, userMessage } from "./conversation";
import { credentialsFor } from "./credentials";
import { commandTool, offeredTools, toolFor } from "./offer";
import { linksFor, parameterNames, type Link } from "./program";
import { memoryOf, type ToolInvocation } from "./session";

/**
 * Does all that a tool does: input filters, credentials, context, body, output filters. After a resume it
 * starts again from the top, and what had finished is answered from the state.
 */
export async function invoke(run: ActiveRun, given: ToolInvocation, rawInput: string): Promise<string> {
  const input = await filterInput(run, { ...given, rawInput }, rawInput, "input");
  const invocation = { ...given, input, rawInput, env: await credentialsFor(run, given, input) };
  const { unit, purpose, session } = invocation;
  const { body } = unit;
  if (body.kind === "prompt") return runPrompt(run, invocation, input, body.text);

  const context = await contextOf(run, invocation, input, "context");
  let printed: string | undefined;
  const tool =
    body.kind === "forward"
      ? toolFor(body.link!, invocation, { purpose: "support", input })
      : commandTool({ ...invocation, context }, input, (stdout) => (printed = stdout));
  const output = await callOnce(run, tool, input, "body");
  // Credentials are hidden from models and from state. The program that ran the script may see them.
  const direct = purpose === "entry" && !session.root.parent && linksFor(unit, "outputFilters").length === 0;
  const result = direct ? (printed ?? output) : await filterOutput(run, invocation, output, false);
  return purpose === "entry" ? checked(run, invocation, result) : result;
}

/** The caller's checks, with the input of the entry or, once another chat has taken over, the user's message. */
function checksFor({ session, purpose, input }: ToolInvocation): NonNullable<Expected["checks"]> {
  const given = purpose === "entry" ? input : argumentText(session.settings.input);
  return (optionsOf(session.root).check ?? []).map((each) => (value) => each(value, given));
}

/** Checks a result that is no model's reply, and so cannot be sent back for repair. */
async function checked(run: ActiveRun, entry: ToolInvocation, value: string): Promise<string> {
  const verdict = await check(run, checksFor(entry), value);
  if (verdict.ok) return value;
  const message = "the script's result fails the check (see error.issues and error.value).";
  throw new LlmethodError("invalid_output", message, { value, issues: verdict.issues });
}

async function runPrompt(
  run: ActiveRun,
  invocation: ToolInvocation,
  input: string,
  instructions: string,
): Promise<string> {
  const { tool } = invocation.unit;
  const { liveState: state } = run;
  const memory = memoryOf(run);
  const isChat = (memory.isChat = tool.chat === true && invocation.purpose !== "support");
  adoptOptions(run, modelOptions(invocation));
  // What a filter would take out must not reach the caller as a partial result.
  if (linksFor(invocation.unit, "outputFilters").length > 0) run.sinks.length = 0;
  const isEntry = invocation.purpose === "entry";
  const answersCaller = isEntry || (isChat && invocation.session.inChat);
  const { system = [], context } = isEntry ? optionsOf(run) : ({} as Merged);
  const systemWith = (gathered: string): string =>
    [internalPrompt(tool), gathered, instructions, ...system].filter(Boolean).join("\n");
  const opening = { input: userMessage(input), result: replyCodec(tool) };
  const plan = {
    ...opening,
    system: linksFor(invocation.unit, "context").length
      ? async () => systemWith(await contextOf(run, invocation, input, `context-${state.messages.length}`))
      : systemWith(""),
    context: await contextFor(run, context, { name: state.method, args: [input], ...opening }),
    tools: offeredTools(invocation),
    checks: answersCaller ? checksFor(invocation) : undefined,
    finished: () => (memory.finished === undefined ? undefined : { value: memory.finished }),
  };
  for (;;) {
    memory.reply ??= (await runLoop(run, plan)) as string;
    const goesOn = isChat && memory.finished === undefined;
    const reply = await filterOutput(run, invocation, memory.reply, goesOn);
    if (isEntry && memory.finished !== undefined) return checked(run, invocation, reply);
    if (!goesOn || isEntry) return reply;

    const said = await nextMessage(run, invocation, reply);
    const filtered = await filterInput(run, invocation, said, `input-${state.messages.length}`);
    state.messages.push(userMessage(filtered));
    delete memory.reply;
    // Each turn gets the steps and repairs of a run.
    state.nestedSteps = state.steps;
    state.repairs = 0;
  }
}

/** Calls a tool once for each `key`, and gives its exact output, which a model's view of it may not be. */
async function callOnce(run: ActiveRun, tool: Tool, input: string, key: string): Promise<string> {
  const outputs = (memoryOf(run).outputs ??= {});
  const recorded = new Tool({
    ...tool.parts,
    async run(args, context) {
      const output = await tool.parts.run(args, context);
      if (typeof output === "string") outputs[key] = output;
      return output;
    },
  });
  const made = { id: key, name: tool.name, arguments: JSON.stringify(argumentsOf(input)) };
  const { isError, content } = await callTool(run, new ToolSet([recorded]), made, key);
  if (!isError) return outputs[key] ?? content;
  // Resuming a run that failed here tries again.
  delete run.record(key).result;
  throw new ToolError(content);
}

/** Calls a context tool or filter. No model asked for it, so its failure ends the run. */
async function callSupport(
  run: ActiveRun,
  caller: ToolInvocation,
  link: Link,
  input: string,
  key: string,
): Promise<string> {
  const granted = key.startsWith("context")
    ? []
    : [...parameterNames(caller.unit), "output", "continuation", "chat"];
  try {
    return await callOnce(run, toolFor(link, caller, { purpose: "support", input, granted }), input, key);
  } catch (error) {
    throw error instanceof ToolError
      ? new LlmethodError("tool", `the tool "${link.name}" failed: ${error.message}`)
      : error;
  }
}

async function contextOf(
  run: ActiveRun,
  caller: ToolInvocation,
  input: string,
  key: string,
): Promise<string> {
  const links = linksFor(caller.unit, "context");
  const texts: string[] = [];
  for (const [index, link] of links.entries()) {
    const [record, standing] = [run.record(`${key}-${index}`), run.record(`approved-context-${index}`)];
    // The same command with the same input runs before every request, and one approval covers them all.
    if (standing.decision) record.decision = standing.decision;
    texts.push(await callSupport(run, caller, link, bind(link, input), `${key}-${index}`));
    if (record.decision) standing.decision = record.decision;
  }
  // A prompt's context is gathered afresh for each request, and kept in the system message.
  for (const index of caller.unit.body.kind === "prompt" ? links.keys() : []) {
    delete run.liveState.slots[`${key}-${index}`];
    delete memoryOf(run).outputs?.[`${key}-${index}`];
  }
  return texts.filter(Boolean).join("\n");
}

async function filterInput(
  run: ActiveRun,
  caller: ToolInvocation,
  input: string,
  key: string,
): Promise<string> {
  for (const [index, link] of linksFor(caller.unit, "inputFilters").entries()) {
    const args = { ...parseExactObject(input), input, ...bindFilter(link, input, caller.rawInput ?? "") };
    input = await callSupport(run, caller, link, JSON.stringify(args), `${key}-${index}`);
  }
  return input;
}

async function filterOutput(
  run: ActiveRun,
  caller: ToolInvocation,
  output: string,
  continuation: boolean,
): Promise<string> {
  const chat = caller.unit.tool.chat === true;
  for (const [index, link] of linksFor(caller.unit, "outputFilters").entries()) {
    const bound = bindFilter(link, caller.input ?? "", caller.rawInput ?? "");
    const args = { ...bound, output, continuation, chat };
    const key = `output-${run.liveState.messages.length}-${index}`;
    output = await callSupport(run, caller, link, JSON.stringify(args), key);
  }
  return output;
}
