// Compares our parser and printer with GPTScript's own, on real files. No script is run.
//
//   node scripts/check-gpt-corpus.mjs FOLDER
//
// FOLDER holds the .gpt files, with expected.json ({ path: { nodes, fmt } }) and edge-cases.json.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { format, parse } from "llmethod/script";
import { formatSource } from "../dist/lib/script/format.js";
import { modelFacingName } from "../dist/lib/script/reference.js";

const folder = process.argv[2];
if (!folder) {
  console.error("Usage: node scripts/check-gpt-corpus.mjs FOLDER");
  process.exit(2);
}
const read = (path) => readFileSync(join(folder, path), "utf8");
const toolsOf = (nodes) => nodes.flatMap((node) => node.tool ?? []);
const withoutLines = (nodes) => toolsOf(nodes).map((tool) => ({ ...tool, source: undefined }));

/** Each deliberate difference, as a change to GPTScript's result. */
const differences = {
  "a prompt may start with a URL (GPTScript drops that line)"(expected, source) {
    if (!/^https?:\/\//.test(source)) return;
    expected.nodes[0].tool.instructions = source;
    expected.fmt = `${source}\n`;
  },
  "line numbers count continuation lines"(expected, source) {
    const lines = source.split(/\r?\n/);
    const continued = /^ *(description|tools?|args?|params?|share credential):.*\n[ \t]/im.test(source);
    for (const tool of continued ? toolsOf(expected.nodes).slice(1) : []) {
      while (!/^\s*---+\s*$/.test(lines[tool.source.lineNo - 2])) tool.source.lineNo++;
    }
  },
  "metadata that a text node holds is not printed twice"(expected) {
    for (const { name, metaData = {} } of toolsOf(expected.nodes)) {
      for (const [key, value] of Object.entries(metaData).filter(([, text]) => text.includes("\n"))) {
        expected.fmt = expected.fmt.replace(`---\n!metadata:${name}:${key}\n${value}\n`, "");
      }
    }
  },
  "printed text ends with one line break (GPTScript adds more at each pass)"(expected) {
    expected.fmt = expected.fmt.replace(/\n+$/, "\n");
  },
  "a tool without directives starts with its body, unless that would read as a directive"(expected) {
    expected.fmt = expected.fmt.replace(/^(\n|===\n)/, "");
  },
  'a prompt may start with a line such as "note: …" (GPTScript drops that line)'(expected, source) {
    if (!source.startsWith("note:")) return;
    expected.nodes[0].tool.instructions = source;
    expected.fmt = `===\n${source}\n`;
  },
};

const used = new Map(Object.keys(differences).map((name) => [name, 0]));

function check(source, { nodes, fmt, error }) {
  if (error) {
    // The line is the same; the wording is our own.
    return assert.throws(() => parse(source), { message: new RegExp(`^${/^line \d+:/.exec(error)} `) });
  }
  const expected = {
    fmt,
    nodes: (nodes ?? []).map(({ toolNode, textNode }) =>
      toolNode ? { type: "tool", ...toolNode } : { type: "text", ...textNode },
    ),
  };
  for (const [name, apply] of Object.entries(differences)) {
    const before = JSON.stringify(expected);
    apply(expected, source);
    if (JSON.stringify(expected) !== before) used.set(name, used.get(name) + 1);
  }
  const parsed = parse(source);
  assert.deepEqual(parsed, expected.nodes);
  assert.equal(format(parsed), expected.fmt);
  assert.deepEqual(withoutLines(parse(format(parsed))), withoutLines(parsed));
  assert.deepEqual(parse(`\uFEFF${source.replace(/\r?\n/g, "\r\n")}`), parsed);

  const tidy = formatSource(source);
  const comments = (text) => text.match(/^#(?!!).*\S/gm)?.sort();
  assert.deepEqual(withoutLines(parse(tidy)), withoutLines(parsed));
  assert.deepEqual(comments(tidy), comments(source));
  assert.equal(formatSource(tidy), tidy);
}

const files = Object.entries(JSON.parse(read("expected.json")));
const edges = JSON.parse(read("edge-cases.json"));
const groups = {
  files: files.map(([path, expected]) => [path, () => check(read(path), expected)]),
  "edge cases": Object.entries(edges.parse).map(([name, edge]) => [name, () => check(edge.source, edge)]),
  "tool names": Object.entries(edges.toolNames).map(([written, shown]) => [
    written,
    () => assert.equal(modelFacingName(written), shown),
  ]),
};

for (const [group, cases] of Object.entries(groups)) {
  let passed = 0;
  for (const [name, run] of cases) {
    try {
      run();
      passed++;
    } catch (error) {
      console.error(`${name}: ${error.message}\n`);
      process.exitCode = 1;
    }
  }
  console.log(`${passed} of ${cases.length} ${group} agree`);
}
console.log("Deliberate differences:");
for (const [name, count] of used) console.log(`  ${name}: ${count}`);
