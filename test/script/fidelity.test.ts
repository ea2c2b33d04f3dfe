import { spawnSync } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Chat, type ModelRequest } from "llmethod";
import { evaluate, parse } from "llmethod/script";
import { scripted } from "llmethod/testing";
import { startServer } from "../support/servers";
import { calling } from "../tools/calling";
import { folderWith } from "../tools/folders";

describe("a header line with an unknown key", () => {
  test.each([
    { place: "alone", text: "note: hush", tool: { instructions: "note: hush" } },
    {
      place: "after the directives",
      text: "Name: a\n\nnote: hush\n\n# Rules\nGo",
      tool: { instructions: "note: hush\n\n# Rules\nGo" },
    },
    {
      place: "before a directive",
      text: "note: hush\nTools: b\nGo",
      tool: { tools: ["b"], instructions: "note: hush\nGo" },
    },
  ])("is part of the prompt when it stands $place", ({ text, tool }) => {
    expect(parse(text)).toMatchObject([{ tool }]);
  });

  test("does not turn a command into a prompt", async () => {
    expect(await evaluate("author: Ann\n\n#!printf ran")).toBe("ran");
  });
});

describe("a filter's with clause", () => {
  const show = '---\nName: show\nParam: tag: A tag\n#!/bin/sh\nprintf "%s:%s" "$TAG" "$OUTPUT"';
  const input = { tag: "T", who: "Ann" };

  test.each([
    { clause: "with ${who} as tag", result: "Ann:body" },
    { clause: "with *", result: "T:body" },
  ])("gives an output filter the tool's arguments: $clause", async ({ clause, result }) => {
    expect(await evaluate(`Output Filter: show ${clause}\n#!printf body\n${show}`, { input })).toBe(result);
  });

  test("may stand under Tools", async () => {
    const script = `Tools: show with T as tag\n#!printf body\n${show.replace("Param", "Type: output\nParam")}`;
    expect(await evaluate(script)).toBe("T:body");
  });

  test("reads an argument that an earlier input filter has replaced", async () => {
    const script = `Input Filters: plain, show with \${who} as tag\n#!printf %s \${INPUT}\n${show}\n---\nName: plain\n#!printf text`;
    expect(await evaluate(script, { input })).toBe("Ann:");
  });
});

describe("agents", () => {
  async function offered(script: string, ...calls: string[]) {
    const model = scripted((_, n) => (calls[n] ? { calls: [{ name: calls[n] }] } : "Done"));
    await evaluate(script, { model, prompt: () => Promise.reject(new Error("enough")) }).catch(() => {});
    return model.requests
      .slice(0, calls.length + 1)
      .map(({ tools }: ModelRequest) => tools.map(({ name }) => name).join());
  }

  test("a nested agent is not offered the outer agents", async () => {
    const chat = (name: string, more = "") => `\n---\nName: ${name}\nChat: true\n${more}Go`;
    const script = `Agents: a, b\nGo${chat("a", "Agents: inner\n")}${chat("b")}${chat("inner")}`;
    expect(await offered(script, "a", "inner")).toEqual(["a,b", "inner,b", ""]);
  });

  test("a first agent that is no chat is not offered the others", async () => {
    expect(await offered("Agents: a, b\n---\nName: a\nGo\n---\nName: b\nGo")).toEqual([""]);
  });
});

describe("commands", () => {
  test("a key in a command's output or in a variable reaches no model", async () => {
    const env = { OPENAI_API_KEY: "made-up-12345" };
    const script = 'Tools: probe, sys.getenv\nGo\n---\nName: probe\n#!/bin/sh\necho "$OPENAI_API_KEY"';
    const model = calling(["probe"], ["getenv", { name: "OPENAI_API_KEY" }]);
    expect(await evaluate(script, { model, env })).toBe("[hidden]\n|[hidden]");
    expect(await evaluate("#!printenv OPENAI_API_KEY", { env })).toBe("made-up-12345\n");
  });

  test("the run's apiKey in a command's output reaches no model", async () => {
    const server = await startServer({ calls: [{ name: "probe", args: {} }] }, "Done");
    const options = {
      model: "openai:any",
      baseURL: `${server.origin}/v1`,
      apiKey: "made-up-12345",
      cache: false as const,
    };
    await evaluate("Tools: probe\nGo\n---\nName: probe\n#!echo made-up-12345", options).finally(server.close);
    expect(server.requests[1].body.messages.at(-1).content).toBe("[hidden]\n");
  });

  test("a short credential is hidden if its name says that it is secret", async () => {
    const login = `---\nName: login\n#!sys.echo {"env":{"PIN":"4711","ZONE":"west"}}`;
    const script = `Credential: login\nTools: probe\nGo\n---\nName: probe\n#!printenv PIN ZONE\n${login}`;
    expect(await evaluate(script, { model: calling(["probe"]) })).toBe("[hidden]\nwest\n");
  });

  test("a 64-bit id keeps its digits, in a command and in a filter", async () => {
    const id = "1234567890123456789";
    const input = `{"id": ${id}}`;
    const show = "Name: show\nParam: id: The id\n#!printf %s ${id}";
    expect(await evaluate(show, { input })).toBe(id);
    expect(await evaluate(`Input Filter: show\n#!printf %s \${INPUT}\n---\n${show}`, { input })).toBe(id);
    expect(await evaluate(`Output Filter: show with \${id}\n#!true\n---\n${show}`, { input })).toBe(id);
  });

  test("output that is not UTF-8 is never the result", async () => {
    await expect(evaluate("#!/bin/sh\nprintf 'caf\\351'")).rejects.toThrow(/not UTF-8/);
  });

  test("a variable that is too long is an error if the command reads it, even with Stdin", async () => {
    const input = "x".repeat(200_000);
    await expect(evaluate("Stdin: true\n#!printf %s ${INPUT}", { input })).rejects.toThrow(/130000 bytes/);
  });
});

describe("a temporary workspace", () => {
  const script =
    'Chat: true\nContext: count\nGo\n---\nName: count\n#!/bin/sh\ncd "$GPTSCRIPT_WORKSPACE_DIR"; printf . >> dots; cat dots';
  const model = scripted(({ system }) => system.split("\n")[0]);

  test("keeps its files from one turn of a stored chat to the next", async () => {
    const chat = new Chat();
    expect(await evaluate(script, { model, chat })).toBe(".");
    expect(await evaluate(script, { model, chat: Chat.from(JSON.parse(JSON.stringify(chat))) })).toBe("..");
  });

  test("is never another folder that an edited chat names", async () => {
    const chat = new Chat();
    const other = folderWith({ mine: "" });
    await evaluate(script, { model, chat });
    const edited = JSON.stringify(chat).replace(/"[^"]*llmethod-workspace-\w+"/, JSON.stringify(other));
    expect(await evaluate(script, { model, chat: Chat.from(JSON.parse(edited)) })).toBe("..");
    expect(existsSync(join(other, "mine"))).toBe(true);
  });

  test("stays on disk after a failure if it is too large for the state", async () => {
    const failing =
      '#!/bin/sh\ncd "$GPTSCRIPT_WORKSPACE_DIR"; pwd; head -c 10000001 /dev/zero > large; exit 1';
    const { message } = await evaluate(failing).catch((error) => error);
    const [workspace] = /^\/.*llmethod-workspace-\w+/m.exec(message)!;
    expect(existsSync(join(workspace, "large"))).toBe(true);
    rmSync(workspace, { recursive: true });
  });
});

describe("the command line", () => {
  const event = JSON.stringify({ type: "runStart", runId: "1", method: "café", time: 0 });
  const cwd = folderWith({
    "a.gpt": "Stdin: true\n#!cat",
    "latin.jsonl": Buffer.from(event, "latin1"),
    "killed.jsonl": Buffer.from(`\uFEFF${event}\n{"text":"é`).subarray(0, -1),
  });
  const run = (args: string[], input?: Buffer) =>
    spawnSync(process.execPath, [join(__dirname, "../../dist/cli/main.js"), ...args], {
      cwd,
      input,
      encoding: "utf8",
    });

  test("run refuses standard input that is not UTF-8", () => {
    const { status, stderr } = run(["run", "a.gpt", "-"], Buffer.from("café", "latin1"));
    expect([status, stderr]).toEqual([1, expect.stringMatching(/standard input: it is not UTF-8/)]);
  });

  test("trace refuses a file that is not UTF-8", () => {
    expect(run(["trace", "latin.jsonl"]).stderr).toMatch(/latin\.jsonl: it is not UTF-8/);
  });

  test("trace reads a file that has a byte order mark and was cut inside a character", () => {
    expect(run(["trace", "killed.jsonl"])).toMatchObject({
      status: 0,
      stderr: expect.stringMatching(/:2 is not whole/),
    });
  });
});
