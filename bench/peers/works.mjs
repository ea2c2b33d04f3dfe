/**
 * What every contender does. `rounds` of `calls` tool calls each precede the answer, with `tools` on offer
 * and `padding` characters in each result. A block is `repeat` operations, timed together.
 */
export const works = {
  call: { title: "One typed call, CPU ms", tools: 0, rounds: 0, repeat: 1000 },
  hosted: {
    title: "The same, answered with gzip and 20 more headers",
    tools: 0,
    rounds: 0,
    hosted: true,
    repeat: 500,
  },
  loop: { title: "3 rounds of 2 calls, 10 tools, CPU ms", tools: 10, rounds: 3, calls: 2, repeat: 200 },
  wide: { title: "The same with 100 tools, CPU ms", tools: 100, rounds: 3, calls: 2, repeat: 60 },
  long: {
    title: "50 rounds with 2 KB results, CPU ms",
    tools: 10,
    rounds: 50,
    calls: 1,
    padding: 2000,
    repeat: 8,
  },
  japanese: {
    title: "The same with results in Japanese",
    tools: 10,
    rounds: 50,
    calls: 1,
    padding: 700,
    filler: "語",
    repeat: 8,
  },
  stream: { title: "Typed partials of 100 KB, CPU ms", streamBytes: 100_000, repeat: 1 },
  stream1m: {
    title: "Typed partials of 1 MB, CPU ms",
    streamBytes: 1_000_000,
    repeat: 1,
    only: ["llmethod", "openai"],
  },
  crowd: {
    title: "1,000 concurrent loops at 200 ms, s",
    tools: 10,
    rounds: 3,
    calls: 2,
    latencyMs: 200,
    concurrent: 1000,
  },
  start: { title: "Process start to first result, ms over bare Node", tools: 0, rounds: 0, cold: true },
  bytes: {
    title: "Request bytes for one task with 2 tools",
    tools: 2,
    rounds: 1,
    calls: 2,
    countBytes: true,
  },
};

/** The same words for every contender, so that no one saves bytes by saying less. */
export const words = {
  instructions: "Look up what the question asks for, and report on it.",
  tool: (index) => `Look up a key in table ${index} of the warehouse.`,
  key: "The key to look up.",
  count: "How many rows to read.",
  name: "The customer's name.",
  total: "The sum of all lookups.",
  list: "List the open items.",
};

export const question = (id) => `What does customer ${id} owe?`;

export const lookup = (work, count) => `${count * 2}:${(work.filler ?? "x").repeat(work.padding ?? 0)}`;

/** The server asks for `round + place + 1` rows in each call, and answers with the sum of what came back. */
export function expectedReport(work, id) {
  let total = 0;
  for (let round = 0; round < work.rounds; round++) {
    for (let place = 0; place < work.calls; place++) total += (round + place + 1) * 2;
  }
  return { name: `customer ${id}`, total, tags: ["checked", "open"] };
}

export function expectedList({ streamBytes }) {
  const item = (id) => ({ id, title: `Item number ${id} of the long list`, done: id % 3 === 0 });
  return { items: Array.from({ length: Math.round(streamBytes / 65) }, (_, id) => item(id)) };
}

export const objectSchema = (properties) => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});

export const jsonTools = (work) =>
  Array.from({ length: work.tools }, (_, index) => ({
    name: `lookup${index}`,
    description: words.tool(index),
    parameters: objectSchema({
      key: { type: "string", description: words.key },
      count: { type: "number", description: words.count },
    }),
  }));
