import { existsSync } from "node:fs";
import { join } from "node:path";
import { unitError, type Unit } from "./program";

const USE_BASE_URL = "Start the server yourself, and give its address as `baseURL`.";
const CALL_IT =
  "Start the server yourself, and call it with sys.http.post or a defineTool passed in `tools`.";
const GO_TOOL = "bin/gptscript-go-tool";

/** What follows `#!`, the name of the feature, and what to do instead. */
const UNSUPPORTED_LINES: [RegExp, string, string][] = [
  [/^sys\.daemon\b/, "daemons", CALL_IT],
  [/^https?:\/\//, "daemon and HTTP tools", CALL_IT],
  [/^sys\.openapi\b/, "OpenAPI tools", "Wrap the operations with defineTool."],
  [/^mcp\s*$/, "#!mcp tools", "Use connect() from llmethod/mcp, and pass its result in `tools`."],
  [/^(?!sys\.).*\$\{!/, "arguments spliced into a command with ${!NAME}", 'Use the variable: "${NAME}".'],
];

/** Refuses, before anything runs, what only the GPTScript binary can do. */
export function refuseUnsupported(unit: Unit): void {
  const { tool, body, source } = unit;
  const refuse = (what: string, alternative: string, key = "instructions"): never => {
    throw unitError(unit, key, `${what} are not supported. ${alternative}`);
  };
  const model = body.kind === "prompt" ? (tool.modelName ?? "") : "";
  if (tool.modelProvider) refuse("provider tools", USE_BASE_URL, "modelProvider");
  if (model.includes(" from ")) refuse("provider tools", USE_BASE_URL, "modelName");
  if (source.remote && /^local\b/.test(model))
    refuse(
      "local models in a remote script",
      "Copy the script, or name the model with `model`.",
      "modelName",
    );

  const line = /^#!\s*(.*)/.exec(body.kind === "echo" ? "" : (tool.instructions ?? ""))?.[1] ?? "";
  for (const [pattern, what, alternative] of UNSUPPORTED_LINES)
    if (pattern.test(line)) refuse(what, alternative);
  if (body.kind !== "command") return;

  const manifest = ["requirements.txt", "package.json"].find((name) => tool.metaData?.[name]);
  if (manifest)
    refuse("provisioned runtimes", `Install what ${manifest} lists yourself, and remove that metadata.`);
  if (line.includes(GO_TOOL) && !existsSync(join(source.folder, GO_TOOL)))
    refuse("provisioned runtimes", `Build the tool yourself: go build -o ${GO_TOOL}`);
}
