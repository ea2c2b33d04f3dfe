// The words that llmethod itself adds to a request. A recording is matched without them, so that it outlives
// a change to them. When such a text changes, add its new form here and keep the old one.
import type { Message, ToolDefinition } from "../../index";

/** The sentence that follows a method's doc comments. */
export const CALLING_CONVENTION =
  /^Act as the function (.*\))\. The user sends its arguments as JSON\. Reply with only its result\.$/gm;

/** Sentences of the system prompt. What a group captures is the user's, and is kept. */
const INSTRUCTIONS = [
  CALLING_CONVENTION,
  /^()Do the user's task, with the tools where they help\. When it is done, reply with its result\.$/gm,
];

/** How the request to repair an answer begins. */
const REPAIRS = ["That answer was not accepted"];

/** How the errors begin that a model hears in place of a tool's own result or `ToolError`. */
const TOOL_ERRORS = [
  "The tool did not run",
  "The tool failed",
  "There is no tool",
  "The user denied",
  "Error: ",
];

/** How the description of each built-in tool begins. */
const BUILT_IN_TOOLS = new Map([
  ["decline", ["Call this instead of answering if the job cannot be done."]],
  ["recall", ["Reads or searches earlier results and messages"]],
  ["find_tools", ["Searches for further tools"]],
  ["read", ["Reads a text file."]],
  ["write", ["Writes a text file, in place of any earlier content."]],
  ["append", ["Adds text to the end of a file."]],
  ["ls", ["Lists a folder. The names of folders end in /."]],
  ["find", ["Finds files by name, in a folder and all beneath it."]],
  ["stat", ["Gives the kind, mode, size and time of change of a file or folder."]],
  ["remove", ["Removes a file."]],
  ["httpGet", ["Gives the content of a URL as it is."]],
  ["httpHtml2text", ["Gives a web page as plain text."]],
  ["httpPost", ["Sends text to a URL with POST, and gives the response."]],
  ["exec", ["Runs a command with "]],
  ["javascript", ["Runs JavaScript, and gives what it printed with console.log"]],
]);

/** Descriptions that we put into schemas. */
const SCHEMA_NOTES = [
  /^What you did, in a sentence, for the user\.$/,
  /^A passage copied exactly from the arguments\.$/,
  /^The handle of an item in the arguments\.$/,
  /^The handle of .*, from the arguments or a tool's result\.$/,
];

/** How a text that was too long ends. What a group captures does not depend on our way of cutting, and is kept. */
const CUTS = [
  /\n\[Cut off: (?:this is the first \d+ of )?(\d+) characters[^\n]*\]$/,
  /^ERROR: the command was stopped at its output limit of (\d+) bytes\.[^]*/,
];

/** Notes that built-in tools add to their results, and that a recording may be too old to have. */
const RESULT_NOTES = [
  /\n\[\d+ tool calls? failed while the code ran:\n[^]*\]$/,
  /\n\[Some bytes could not be read as text, and are shown as \uFFFD\.\]$/,
  / Read it in parts, with "offset" and "length"\.$/,
];

/** The same for two texts that were cut from the same whole, whatever we said about it. */
export function withoutCutNote(text: string): string {
  return CUTS.reduce((rest, cut) => rest.replace(cut, "\n$1"), text);
}

export function withoutResultNotes(text: string): string {
  return RESULT_NOTES.reduce((rest, note) => rest.replace(note, ""), text);
}

const startsWithAny = (text: string, starts: readonly string[]): boolean =>
  starts.some((start) => text.startsWith(start));

export function usersInstructions(system: string): string {
  return INSTRUCTIONS.reduce((text, sentence) => text.replace(sentence, "$1"), system).trim();
}

export const isRepair = (message: Message | undefined): boolean =>
  message?.role === "user" && startsWithAny(message.content, REPAIRS);

export const isOurToolError = (message: Message): boolean =>
  message.role === "tool" && message.isError === true && startsWithAny(message.content, TOOL_ERRORS);

export const isBuiltIn = ({ name, description = "" }: ToolDefinition): boolean =>
  startsWithAny(description, BUILT_IN_TOOLS.get(name) ?? []);

export const isOurNote = (description: string): boolean =>
  SCHEMA_NOTES.some((note) => note.test(description));
