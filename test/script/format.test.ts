import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import fc from "fast-check";
import { format, parse, parseFile, type ScriptNode } from "llmethod/script";
import { formatSource } from "../../dist/lib/script/format";
import { folderWith } from "../tools/folders";

const toolsIn = (nodes: ScriptNode[]) =>
  nodes.flatMap((node) => (node.type === "tool" ? { ...node.tool, source: undefined } : []));

const sample = `tools: greet,
  sys.read
JSON mode: T

Greet them.
---
!markdown
Notes
---
Name: greet
Args: who: Whom to greet

#!/bin/bash
cat <<END
Hello $who
END
`;

test("a script parses to GPTScript's fields", () => {
  expect(parse(sample)).toEqual([
    {
      type: "tool",
      tool: {
        tools: ["greet", "sys.read"],
        jsonResponse: true,
        internalPrompt: null,
        instructions: "Greet them.",
        source: { lineNo: 1 },
      },
    },
    { type: "text", text: "!markdown\nNotes\n" },
    {
      type: "tool",
      tool: {
        name: "greet",
        arguments: { type: "object", properties: { who: { type: "string", description: "Whom to greet" } } },
        internalPrompt: null,
        instructions: "#!/bin/bash\ncat <<END\nHello $who\nEND",
        source: { lineNo: 10 },
      },
    },
  ]);
});

test.each(["Instructions: Say hello!", "https://example.com is a site"])(
  "%s is a body, and prints as itself",
  (line) => {
    expect(format(parse(line))).toBe(`${line}\n`);
  },
);

test.each([
  ["CRLF", sample.replaceAll("\n", "\r\n")],
  ["a BOM", `\uFEFF${sample}`],
  ["trailing spaces", sample.replaceAll("\n", " \t\n")],
  ["spaces after directives and separators", sample.replace(/^(---|\w+: .*)$/gm, "$&  ")],
])("a file saved with %s reads as the clean one does", (_, text) => {
  const file = join(folderWith({ "a.gpt": text }), "a.gpt");
  expect(parseFile(pathToFileURL(file))).toEqual(parse(sample));
});

test("errors give the file and the line", () => {
  const folder = folderWith({
    "a.gpt": "Description: a\n b\nTemperature: 0,7",
    "b.gpt": Buffer.from("\uFEFFhi", "utf16le"),
  });
  expect(() => parseFile(join(folder, "a.gpt"))).toThrow(
    /a\.gpt, line 3: Temperature must be a number.*"0,7"/,
  );
  expect(() => parseFile(join(folder, "b.gpt"))).toThrow(/b\.gpt: it is not UTF-8/);
  expect(() => parse("Name: a\n\x1b[32mTools: b\x1b[0m\nGo")).toThrow(/^line 2: .*terminal colour codes/);
  expect(() => format([{ type: "tool", tool: { instructions: "\x1b[1mGo" } }])).toThrow(/colour codes/);
  expect(() => parse("Args: x")).toThrow(/^line 1: Parameter must be written "name: description"/);
});

test.each([
  [{ instructions: "a\n---\nb" }, /line of dashes/],
  [{ name: "a\nTools: sys.exec" }, /line break/],
  [{ tools: ["a, b"] }, /comma/],
])("format refuses %j, which would read back as something else", (tool, cause) => {
  expect(() => format([{ type: "tool", tool }])).toThrow(cause);
});

describe("for any script", () => {
  const words = fc.string({ unit: fc.constantFrom(..."ab É:,#!-=*\t"), maxLength: 8 });
  const directive = (keys: string, value: fc.Arbitrary<unknown>) =>
    fc.tuple(fc.constantFrom(...keys.split(",")), value).map(([key, text]) => `${key}: ${text}`);
  const line = fc.oneof(
    directive(
      "Name,description,Type,Model,Global Model,Tools,global tools,Agents,Export,Context,Share Context",
      words,
    ),
    directive(
      "Input Filter,Shared Input Filters,Output Filters,Share Output Filter,Cred,Share Credential",
      words,
    ),
    directive("Chat,Cache,JSON,Stdin,Internal Prompt,Model Provider", fc.boolean()),
    directive(
      "Param,Metadata",
      words.map((text) => `${text}: ${text}`),
    ),
    directive("Temperature", fc.double({ min: 0, max: 2, noNaN: true })),
    directive("Max Tokens", fc.nat()),
    fc.nat().map((number) => `# comment ${number}`),
    fc.constantFrom(
      "",
      "---",
      "---",
      "===",
      " more",
      "later: x",
      "#!gptscript",
      "#!/bin/sh",
      "!text",
      "!metadata:a:k",
      "!metadata:*:j",
    ),
    words,
  );
  const scripts = fc.array(line, { maxLength: 25, size: "max" }).map((lines) => lines.join("\n"));
  const holds = (check: (text: string) => void) =>
    fc.assert(fc.property(scripts, check), { seed: 7, numRuns: 1500 });

  test("parsing what format printed gives the same tools", () =>
    holds((text) => expect(toolsIn(parse(format(parse(text))))).toEqual(toolsIn(parse(text)))));

  test("fmt keeps the tools and every comment, and has nothing to do a second time", () =>
    holds((text) => {
      const tidy = formatSource(text);
      const remarks = (script: string) => script.match(/# comment \d+|later: x/g)?.sort() ?? [];
      expect(toolsIn(parse(tidy))).toEqual(toolsIn(parse(text)));
      expect(remarks(tidy)).toEqual(remarks(text));
      expect(formatSource(tidy)).toBe(tidy);
    }));
});

test("llmethod fmt moves a comment with its directive", () => {
  const file = join(
    folderWith({ "a.gpt": "#!/usr/bin/env gptscript\ntools: b\n# Why\nname: a\n# Last\nGo\n---\n# Alone" }),
    "a.gpt",
  );
  const fmt = (flag: string) =>
    spawnSync(process.execPath, [join(__dirname, "../../dist/cli/main.js"), "fmt", flag, file]).status;
  expect(fmt("--check")).toBe(1);
  expect(fmt("--write")).toBe(0);
  expect(readFileSync(file, "utf8")).toBe(
    "#!/usr/bin/env gptscript\n# Why\nName: a\nTools: b\n# Last\n\nGo\n\n---\n# Alone\n",
  );
});

describe("llmethod fmt --write", () => {
  const main = join(__dirname, "../../dist/cli/main.js");

  test("keeps a byte order mark and line ends", () => {
    const file = join(folderWith({ "a.gpt": "\uFEFFname: a\r\n\r\nGo\r\n" }), "a.gpt");
    spawnSync(process.execPath, [main, "fmt", "--write", file]);
    expect(readFileSync(file, "utf8")).toBe("\uFEFFName: a\r\n\r\nGo\r\n");
  });

  test("leaves a file as it was if only a part of it can be written", () => {
    const text = `name: a\n\n${"Go on.\n".repeat(1_000)}`;
    const file = join(folderWith({ "a.gpt": text }), "a.gpt");
    const limited = ["-c", 'ulimit -f 1; exec "$@"', "sh", process.execPath, main, "fmt", "--write", file];
    expect([spawnSync("sh", limited).status, readFileSync(file, "utf8")]).toEqual([1, text]);
  });
});
