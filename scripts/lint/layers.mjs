/**
 * The layers of the source, lowest first. A file imports only from its own layer and those before it. A path
 * belongs to the longest entry that it starts with.
 */
const LAYERS = [
  // The types of an error's fields are in files that import only one another.
  ["lib/", "lib/schema/types.ts", "lib/models/model.ts", "lib/run/state.ts"],
  ["lib/schema/"],
  ["lib/accepted.ts", "lib/models/", "lib/providers/", "lib/store/", "lib/views/"],
  ["lib/tool/", "lib/stream/sink.ts"],
  ["lib/run/", "lib/references/"],
  ["lib/stream/"],
  // The list of built-in middleware reads the options, whose type is made of theirs.
  ["lib/middleware/", "lib/options/"],
  ["lib/place.ts", "lib/start.ts"],
  ["lib/decorators/"],
  ["lib/task.ts"],
  ["lib/resume.ts"],
  ["lib/embed/", "lib/fewshot/", "lib/toolbox/", "lib/client.ts"],
  ["lib/repeated-method.ts"],
  ["lib/index.ts", "lib/internal.ts"],
  [
    "lib/bulk/",
    "lib/evals/",
    "lib/learn/",
    "lib/mcp/",
    "lib/queue/",
    "lib/script/",
    "lib/server/",
    "lib/telemetry/",
    "lib/testing/",
    "lib/tools/",
    "lib/validator.ts",
  ],
  // The precheck reads text and needs no compiler, so a warm start can use it.
  ["transformer/", "transformer/analyser/precheck.ts"],
  ["transformer/cache/"],
  ["transformer/analyser/"],
  ["transformer/compile/"],
  ["transformer/hosts/"],
  ["cli/"],
];

const ENTRIES = LAYERS.flatMap((layer, rank) => layer.map((prefix) => ({ prefix, rank }))).sort(
  (a, b) => b.prefix.length - a.prefix.length,
);

const layerOf = (file) => ENTRIES.find(({ prefix }) => file.startsWith(prefix));

/** The layer of lib/index.ts and lib/internal.ts. The leaves are the next one. */
const API_RANK = layerOf("lib/index.ts").rank;

/** Why `importer` may not import `file`, or undefined if it may. */
export function layerProblem(importer, file) {
  const [from, to] = [layerOf(importer), layerOf(file)];
  if (!from || !to) return undefined;
  if (to.rank > from.rank) return `${from.prefix} is below ${to.prefix}, so it may not import ${file}.`;
  if (from.rank === API_RANK + 1 && to.rank < API_RANK) {
    return `A leaf reaches the core through lib/index.ts or lib/internal.ts, and not through ${file}.`;
  }
  return undefined;
}
