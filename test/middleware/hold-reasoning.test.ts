import { llm, withOptions, type Delta, type Model, type Run } from "llmethod";
import { scripted } from "llmethod/testing";
import { scripted } from "llmethod/testing";
import { failure, gather } from "../support/runs";

class Tides {
  @llm() story(): AsyncIterable<string> {}
  @llm() ports(): AsyncIterable<{ name: string }> {}
  @llm() port(): Run<{ name: string }> {}
}

let count = 0;

/** A model that no earlier test has heard. Each reply is streamed a word at a time, after `first`. */
function streaming(name: string, replies: string[], first?: Delta): Tides {
  const inner = scripted(replies.map((reply) => ({ text: reply.split(/(?<=\s)/) })));
  const model: Model = {
    id: `${name}/${count++}`,
    reply(request) {
      if (first) request.onDelta!(first);
      return inner.reply(request);
    },
  };
  return withOptions(new Tides(), { model });
}

const THINKING = "They want the tide.\n</think>\n\nAt six today.";
const ANSWER = ["At ", "six ", "today."];

test.each([
  { sign: "the model's name", name: "DeepSeek-R1-Distill", reply: THINKING },
  { sign: "its first word", name: "mine", reply: `Okay, so. ${THINKING}` },
])("reasoning with no opening tag is not streamed, going by $sign", async ({ name, reply }) => {
  expect(await gather(streaming(name, [reply]).story())).toEqual(ANSWER);
});

test("gpt-oss's reasoning is not streamed when its server drops the tags", async () => {
  const tides = streaming("mine", ["analysisThey want the tide.assistantfinalAt six today."]);
  expect(await gather(tides.story())).toEqual([ANSWER.join("")]);
});

test("a model that gave no sign fails its first stream, and is known from then on", async () => {
  const tides = streaming("mine", [THINKING, THINKING]);
  expect((await failure(gather(tides.story()))).code).toBe("invalid_output");
  expect(await gather(tides.story())).toEqual(ANSWER);
});

test("a false alarm delays only the first reply", async () => {
  const tides = streaming("qwq", [ANSWER.join(""), ANSWER.join("")]);
  expect(await gather(tides.story())).toEqual([ANSWER.join("")]);
  expect(await gather(tides.story())).toEqual(ANSWER);
});

test.each<{ cause: string; reply: string; first?: Delta }>([
  { cause: "the server sends thoughts", reply: "At six today.", first: { type: "thought", text: "Hm." } },
  { cause: "the reasoning has an opening tag", reply: "<think>Hm.</think> At six today." },
])("nothing is delayed when $cause", async ({ reply, first }) => {
  expect(await gather(streaming("qwq", [reply], first).story())).toEqual(ANSWER);
});

test("a draft in such reasoning is not in a response", async () => {
  const tides = streaming("qwq", ['So: {"name": "draft"} or not.\n</think>\n{"name": "Brest"}']);
  const body = await tides.port().toResponse().text();
  expect([body.includes("draft"), body.includes("Brest")]).toEqual([false, true]);
});

test("a draft in such reasoning is not among the items", async () => {
  const tides = streaming("qwq", ['So: {"result": [{"name": "draft"}]}\n</think>\n[{"name": "Brest"}]']);
  expect(await gather(tides.ports())).toEqual([{ name: "Brest" }]);
});

test("reasoning that is cut off before its closing tag is not streamed", async () => {
  const model = scripted([{ text: ["Okay, so ", "they want"], finish: "length" }]);
  const story = withOptions(new Tides(), { model }).story()[Symbol.asyncIterator]();
  expect((await failure(story.next())).code).toBe("truncated");
});
