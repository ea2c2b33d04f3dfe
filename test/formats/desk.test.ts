import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Chat, FewShot, resume, withOptions, type ModelRequest } from "llmethod";
import { evaluate } from "llmethod/script";
import { replay, scripted } from "llmethod/testing";
import { files } from "llmethod/tools";
import { Desk, errand, parcel, programs, reception, trip } from "./desk";
import { noted, Office } from "./office";

const file = (name: string) => join(__dirname, "v1/desk", `${name}.json`);
const read = (name: string) => JSON.parse(readFileSync(file(name), "utf8"));
const play = (name: string) => replay(file(`${name}.recording`), { record: false });
const echo = () => scripted([({ messages }) => messages.map(({ content }) => content).join("|")]);

const folder = mkdtempSync(join(tmpdir(), "llmethod-desk-"));
afterAll(() => rmSync(folder, { recursive: true }));

describe("a recording of version 1", () => {
  test.each([
    ["a type that is now in $defs", "repeated-type", trip],
    ["doc comments of which more is now sent", "doc-comments", parcel],
    ["a documented subclass", "subclass", 1],
    ["a chat with a repair and a result that was cut", "chat", [1, 2, 3]],
    ["a FewShot", "few-shot", trip],
    ["sandboxed code that catches a tool's error", "sandbox", "ok"],
    ["a script", "script", "Hello, Ann."],
  ])("plays with %s", async (_, name, result) => {
    expect(await programs[name]!(play(name))).toEqual(result);
  });

  const inSystem = (from: string, to: string) => (request: ModelRequest) => ({
    ...request,
    system: request.system.replace(from, to),
  });

  test.each([
    ["a sentence is added to a paragraph", inSystem("way back.", "way back. Hurry.")],
    ["a doc comment is removed", inSystem("You work in a post office.\n\n", "")],
    ["a property's doc comment changes", inSystem("Its postcode.", "Its number.")],
    [
      "the system option is added",
      (request: ModelRequest) => ({ ...request, system: `${request.system}\n\nHurry.` }),
    ],
    [
      "a tool's description changes",
      (request: ModelRequest) => ({ ...request, tools: [{ ...request.tools[0]!, description: "A cost." }] }),
    ],
  ])("no longer matches when %s", async (_, change) => {
    const recorded = play("repeated-type");
    const model = { id: "changed", reply: (request: ModelRequest) => recorded.reply(change(request)) };
    await expect(programs["repeated-type"]!(model)).rejects.toThrow("does not have this request");
  });

  test("shows only the new question of a chat in which an earlier turn was repaired", async () => {
    const view = withOptions(new Desk(), { model: play("chat"), chat: new Chat(), maxToolResultChars: 30 });
    await view.count("Rules?");
    await view.count("Stamps?");
    const message = await view.count("Bags?").catch((error) => error.message);
    expect(message.split("@@")[1].match(/^[-+].*/gm)).toEqual([
      '-user: {"question":"Boxes?"}',
      '+user: {"question":"Bags?"}',
    ]);
  });
});

describe("a recording", () => {
  async function replyTo(recorded: string, played: string) {
    const path = join(mkdtempSync(join(folder, "recording-")), "tool.json");
    const request = (content: string): ModelRequest => ({
      system: "",
      tools: [],
      messages: [{ role: "tool", callId: "1", name: "exec", content }],
    });
    await replay(path, { record: true, model: scripted(["Yes."]) }).reply(request(recorded));
    return (await replay(path, { record: false }).reply(request(played))).message.content;
  }
  const garbled = "\n[Some bytes could not be read as text, and are shown as \uFFFD.]";
  const tooLarge = "a.txt: 300 bytes is more than the limit of 100.";
  const stopped = "ERROR: the command was stopped at its output limit of 3 bytes.";

  test.each([
    ["garbled output", "caf\uFFFD", `caf\uFFFD${garbled}`],
    ["a file that is too large", tooLarge, `${tooLarge} Read it in parts, with "offset" and "length".`],
    ["a command's output limit", `${stopped} Its output:\nabc`, stopped],
  ])("outlives a change to what we say about %s", async (_, recorded, played) => {
    expect(await replyTo(recorded, played)).toBe("Yes.");
  });

  test("still compares the result before such a note", async () => {
    await expect(replyTo("caf\uFFFD", `th\uFFFD${garbled}`)).rejects.toThrow("does not have this request");
  });
});

describe("what version 1 stored goes on", () => {
  test("a run that paused before files() replaced a file", async () => {
    const { state, pending } = read("paused-files");
    writeFileSync(join(folder, "a.txt"), "old");
    const model = scripted([{ result: { result: null, message: "Done." } }]);
    await resume(null, state, { [pending[0].id]: true }, { model, tools: files({ root: folder }) });
    expect(readFileSync(join(folder, "a.txt"), "utf8")).toBe("new");
  });

  test("a script that paused before a command", async () => {
    const { state, pending } = read("paused-script");
    expect(await resume(errand, state, { [pending[0].id]: true }, { model: echo() })).toMatch(/\|done\s*$/);
  });

  test("a script's chat with an open turn", async () => {
    const chat = Chat.from(read("open-chat"));
    expect(await evaluate(reception, { chat, cwd: "/", input: "A mug.", cache: false, model: echo() })).toBe(
      "A refund.|For what?|A mug.",
    );
  });

  test("a FewShot file with a tool call", async () => {
    const desk = new Desk();
    const context = FewShot.from(desk, read("shots"));
    expect(await withOptions(desk, { context, model: play("few-shot") }).back(trip)).toEqual(trip);
  });
});

describe("what version 1 stored for comments and types that are now read differently", () => {
  const file = (name: string) => join(__dirname, "v1/office", `${name}.json`);
  const read = (name: string) => JSON.parse(readFileSync(file(name), "utf8"));

  test("a recording with a link and tagged keys plays", async () => {
    const model = replay(file("sales.recording"), { record: false });
    expect(await withOptions(new Office(), { model }).sales("One in the US.")).toEqual({ totals: { US: 1 } });
  });

  test("an approval of arguments that had a package's default is asked for again", async () => {
    const [office, { state, pending }] = [new Office(), read("paused-refund")];
    const again = await resume(office, state, { [pending[0].id]: true }, { model: echo() }).catch(
      (error) => error,
    );
    expect([pending[0].args, again.pending[0].args]).toEqual([{ order: "1", dryRun: true }, { order: "1" }]);
    expect(office.refunds).toEqual([]);
  });

  test("a paused script with a note in its prompt goes on", async () => {
    const { state, pending } = read("paused-note");
    expect(await resume(noted, state, { [pending[0].id]: true }, { model: echo() })).toMatch(/\|ran$/);
  });
});
