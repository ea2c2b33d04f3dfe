// A mistake is a reply that the server, or `toolChoice`, rules out. The model is told of it and asked again.
import type { Call, ModelRequest, Usage } from "../../models/model";
import { Failure } from "./failure";
import { instructionFor, withNote } from "./history";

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
