import { execFile } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { serve } from "llmethod/mcp";
import { fixtures } from "./server";

const TOOL = require.resolve("@modelcontextprotocol/conformance/dist/index.js");

/** Every scenario for a feature that docs/reference/mcp.md claims. */
const AS_SERVER = [
  "server-initialize",
  "ping",
  "tools-list",
  "tools-call-simple-text",
  "tools-call-image",
  "tools-call-audio",
  "tools-call-embedded-resource",
  "tools-call-mixed-content",
  "tools-call-error",
  "tools-call-with-progress",
  "tools-call-elicitation",
  "elicitation-sep1034-defaults",
  "json-schema-2020-12",
  "server-sse-multiple-streams",
  "dns-rebinding-protection",
];
const AS_CLIENT = ["initialize", "tools_call", "sse-retry"];

interface Check {
  id: string;
  status: string;
  errorMessage?: string;
}

/** Runs the official tool, and gives the checks of each scenario by the name of its results folder. */
async function conform(...args: string[]): Promise<Map<string, Check[]>> {
  const folder = mkdtempSync(join(tmpdir(), "conformance-"));
  try {
    // Its exit code also counts the scenarios for features that we do not claim.
    await new Promise((resolve) =>
      execFile(process.execPath, [TOOL, ...args, "--output-dir", folder], { cwd: __dirname }, resolve),
    );
    const checksOf = (name: string) => JSON.parse(readFileSync(join(folder, name, "checks.json"), "utf8"));
    return new Map(
      readdirSync(folder).map((name) => [name.replace(/-\d{4}-\d\d-\d\dT.*/, ""), checksOf(name)]),
    );
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function expectPass(checks: Check[] = []): void {
  const failures = checks.filter(({ status }) => status === "FAILURE");
  expect(failures.map(({ id, errorMessage }) => `${id}: ${errorMessage}`)).toEqual([]);
  expect(checks.map(({ status }) => status)).toContain("SUCCESS");
}

beforeAll(() => {
  if (parseInt(process.versions.node) < 22)
    throw new Error("The MCP conformance tool needs Node 22 or later.");
});

describe("serve", () => {
  let results: Map<string, Check[]>;
  beforeAll(async () => {
    const server = await serve(fixtures, { port: 0 });
    results = await conform("server", "--url", server.url!, "--suite", "all").finally(server.close);
  });
  test.each(AS_SERVER)("passes %s", (scenario) => expectPass(results.get(`server-${scenario}`)));
});

test.each(AS_CLIENT)("connect passes %s", async (scenario) => {
  const results = await conform("client", "--command", "node client.cjs", "--scenario", scenario);
  expectPass(results.get(scenario));
});
