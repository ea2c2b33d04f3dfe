// A mistake is a reply that the server, or `toolChoice`, rules out. The model is told of it and asked again.
import type { Call, ModelRequest, Usage } from "../../models/model";
import { withoutReasoning } from "../../schema/reply/reasoning";
import { Failure } from "./failure";
import { instructionFor, withNote } from "./history";
import { MAX_NARRATION_CHARS } from "./narration";

/** The last sentence of a text that leads up to a call. */
const ANNOUNCEMENT =
  /\b(?:let me(?! know)|I(?:['’]ll| will)(?! be\b)|I(?:['’]m| am) going to|(?:one|a) moment|hold on|please wait)\b[^.!?\n]*[.!…]*$|:$/i;

/**
 * For a reply that the server says has ended in a call, though it holds none. Some servers say that of every
 * reply, so the text stands unless it announces a call. A short one is doubted once, unless it was streamed.
 */
export function checkMissingCall(
  content: string,
  request: ModelRequest,
  usage: Usage,
  isFirstTry: boolean,
): void {
  if (request.toolChoice === "none" || request.tools.every((tool) => tool.hosted)) return;
  const text = withoutReasoning(content)?.trim() ?? "";
  if (request.result && text.includes("{")) return;
  const isDoubted = isFirstTry && text.length < MAX_NARRATION_CHARS && !(request.onDelta && text);
  if (isDoubted || ANNOUNCEMENT.test(text.slice(-MAX_NARRATION_CHARS)))
    throw new Failure("the reply was to end in a tool call, but none came", { kind: "mistake", usage });
}

/** Some servers ignore `tool_choice`, as Ollama does, and some models can only be asked in words. */
export function checkToolChoice(calls: readonly Call[], request: ModelRequest, usage: Usage): void {
  if (obeysToolChoice(calls, request)) return;
  throw new Failure("the model did not follow toolChoice", {
    kind: "mistake",
    codes: ["tool_choice"],
    usage,
  });
}

function obeysToolChoice(calls: readonly Call[], { toolChoice, tools }: ModelRequest): boolean {
  if (!toolChoice || toolChoice === "auto" || tools.length === 0) return true;
  if (toolChoice === "none") return calls.length === 0;
  // The use of a hosted tool does not come back as a call.
  if (toolChoice === "required") return calls.length > 0 || tools.some((tool) => tool.hosted);
  const isChosen = ({ name }: { name: string }): boolean => name === toolChoice.name;
  return calls.some(isChosen) || tools.find(isChosen)?.hosted !== undefined;
}

/** The request, with a note on what was wrong with the last reply to it. */
export function withCorrection(request: ModelRequest, { details, message }: Failure): ModelRequest {
  const { toolChoice } = request;
  if (toolChoice && details.codes?.[0] === "tool_choice")
    return withNote(request, instructionFor(toolChoice));
  const rule = "A tool call or a JSON answer must fit its schema.";
  return withNote(request, `Your last reply was discarded (${message.slice(0, 500)}). Reply again. ${rule}`);
}
