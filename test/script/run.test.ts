import { execFile, execFileSync, spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { Chat, configure, llm, openai, PausedError, resume, tool, withOptions } from "llmethod";
import type { ConfirmRequest, Middleware, ModelRequest, RunEvent } from "llmethod";
import { chatFinished, evaluate, runScript, scriptTool } from "llmethod/script";
import { scripted } from "llmethod/testing";
import { failure } from "../support/runs";
import { httpError, startServer } from "../support/servers";
import { calling, resultsIn } from "../tools/calling";
import { folderWith } from "../tools/folders";

const project = join(__dirname, "../..");
const namesIn = ({ tools }: ModelRequest) => tools.map(({ name }) => name);
const lastIn = ({ messages }: ModelRequest) => messages.at(-1)!.content;
const stored = <T>(value: T): T => JSON.parse(JSON.stringify(value));
const pauseOf = (run: Promise<unknown>) =>
  run.then(
    (value) => Promise.reject(new Error(`The run did not pause, and gave ${value}`)),
    (error) => (error instanceof PausedError ? error : Promise.reject(error)),
  );

class Shop {
  /** Answers the customer. */
  @llm()
  async answer(): Promise<string> {
    return llm.body();
  }
}

beforeAll(() => void (process.env.XDG_CACHE_HOME = folderWith()));
afterEach(() => configure({ env: undefined }));

describe("the examples", () => {
  test("artists.gpt returns JSON and saves it", async () => {
    const cwd = folderWith();
    const content = '{"artists":[{"name":"Ana","description":"Prints"}]}';
    const write = { name: "write", args: { filename: "artists.json", content } };
    const model = scripted([{ calls: [write] }, "Saved!", `\`\`\`json\n${content}\n\`\`\``]);
    expect(await runScript(join(project, "examples/scripts/artists.gpt"), { model, cwd })).toBe(content);
    expect(readFileSync(join(cwd, "artists.json"), "utf8")).toBe(content);
  });

  test("echo.gpt calls a bash tool from an unnamed one", async () => {
    const model = calling(["ECHO", { input: "hello" }]);
    const run = runScript(pathToFileURL(join(project, "examples/scripts/echo.gpt")), { model });
    const events: string[] = [];
    for await (const { type } of run.events()) if (type !== "text") events.push(type);
    expect(await run).toBe("hello\n");
    expect(events.join(" ")).toBe(
      "runStart modelStart modelEnd toolStart toolEnd modelStart modelEnd runEnd",
    );
  });
});

describe("commands", () => {
  test("an entry needs no model, may be indented, and gives its exact output", async () => {
    const instructions = `
      #!/bin/bash
      cat <<END
      \${input} \${INPUT} $TEST_NUMBER
      END`;
    const args = { input: "Text", test_number: "A number" };
    expect(await evaluate({ args, instructions }, { input: { input: "a", test_number: 2 } })).toBe("a a 2\n");
    expect(await evaluate({ instructions }, { input: "b" })).toBe("b b \n");
    expect(await evaluate("#!true")).toBe("");
    expect(await evaluate("#!/bin/sh # a note\necho ran")).toBe("ran\n");
    const long = "x".repeat(200_000);
    expect(await evaluate("Stdin: true\n#!cat", { input: long })).toBe(long);
    await expect(evaluate("#!cat", { input: long })).rejects.toThrow(/Stdin: true/);
  });

  test.each([
    '#!/bin/sh\nprintf %s "$text"',
    "#!printf %s ${TEXT}",
    "#!sh -c 'printf %s \"$0\"' ${text}",
    '#!sh -c "printf %s \\"${text}\\""',
    '#!bash -euo pipefail -c "printf %s \\"${text}\\""',
    '#!env "sh" -c -- "printf %s \\"${text:-none}\\""',
    "#!printf %s ${text:-none}",
  ])("an argument stays data in %j", async (instructions) => {
    const cwd = folderWith({ file: "" });
    const text = "a  * \"; touch ran; $(touch ran) `touch ran` '";
    const model = calling(["show", { text }]);
    const tools = [
      { tools: ["show"], instructions: "Go" },
      { name: "show", args: { text: "" }, instructions },
    ];
    expect(await evaluate(tools, { model, cwd })).toBe(text);
    expect(readdirSync(cwd)).toEqual(["file"]);
  });

  test.each([
    "#!sh -c ${input}",
    '#!node -p "${input}"',
    '#!sh -c "echo ${NONE:-$input}"',
    `#!sh -c "echo '\${input}'"`,
  ])("%s would run its argument, and is refused", async (line) => {
    await expect(evaluate(line, { input: "true" })).rejects.toThrow(/line 1: .*would splice/);
  });

  test("an argument sets no reserved or undeclared variable", async () => {
    const args = { path: "x1", LD_PRELOAD: "x2", node_options: "x3", "bash-env": "x4", https_proxy: "x5" };
    const env = { name: "env", args, instructions: "#!env" };
    const model = calling(["env", args], ["env", { other: "x6" }]);
    const told = await evaluate([{ tools: ["env"], instructions: "Go" }, env], { model });
    expect(told.match(/^\w+=x\d/gm)?.sort()).toEqual(["bash_env=x4", "node_options=x3", "path=x1"]);
    expect(told).toMatch(/The tool did not run/);
    expect(await evaluate(env, { input: { other: "x6" } })).not.toMatch(/^other=/im);
  });

  test("an argument sets only the spelling in use, and no variable of the caller's or the process's", async () => {
    process.env.DB_HOST = "ours";
    const run = (instructions: string, input: object, env = {}) =>
      evaluate({ args: { db_host: "", zip: "" }, instructions }, { input, env });
    expect(await run('#!/bin/sh\n: "$zip"; env', { zip: "z" })).not.toMatch(/^ZIP=/m);
    expect(await run("#!env", { zip: "z" })).toMatch(/^ZIP=z$/m);
    await expect(run("#!env", { db_host: "x" })).rejects.toThrow(/would replace the variable DB_HOST/);
    const named = '#!/bin/sh\nprintf "[$DB_HOST]"';
    expect(await run(named, { db_host: "x" })).toBe("[x]");
    expect(await run(named, {})).toBe("[]");
    expect(await run(named, { db_host: "x" }, { DB_HOST: "given" })).toBe("[given]");
  });

  test("`env` adds to the process's, and replaces it when configured", async () => {
    process.env.OUTER = "outer";
    const script = '#!/bin/sh\necho "$OUTER $A $B"';
    expect(await evaluate(script, { env: { A: "a" } })).toBe("outer a \n");
    const model = calling(["getenv", { name: "OUTER" }], ["getenv", { name: "A" }]);
    expect(await evaluate("Tools: sys.getenv\nGo", { model, env: { A: "a" } })).toMatch(/is not set.*\|a$/);
    configure({ env: { B: "b" } });
    expect(await evaluate(script, { env: { A: "a" } })).toBe(" a b\n");
  });

  test("a failure goes to the model that asked, and otherwise ends the run", async () => {
    const failing = "Name: bad\n#!/bin/sh\necho why >&2; exit 2";
    expect(await evaluate(`Tools: bad\nGo\n---\n${failing}`, { model: calling(["bad"]) })).toMatch(
      /^ERROR:[^]*why/,
    );
    for (const script of [failing, `Context: bad\nGo\n---\n${failing}`]) {
      const failure = { code: "tool", message: expect.stringMatching(/exit code 2[^]*why/) };
      await expect(evaluate(script, { model: calling() })).rejects.toMatchObject(failure);
    }
    await expect(
      evaluate("Tools: sys.abort\nGo", { model: calling(["abort", { message: "no" }]) }),
    ).rejects.toThrow(/ABORT: no/);
  });

  test("the workspace is temporary unless it is given", async () => {
    const script = '#!/bin/sh\ncd "$GPTSCRIPT_WORKSPACE_DIR" && touch made && printf %s "$PWD"';
    expect(existsSync(await evaluate(script))).toBe(false);
    const workspace = join(folderWith(), "new");
    await evaluate(script, { workspace });
    expect(readdirSync(workspace)).toEqual(["made"]);
  });

  test("a stopped run's workspace leaves the disk, and returns when the run goes on", async () => {
    const script = (make: string) => `Tools: make, sys.exec\nGo\n---\nName: make\nCred: login
#!/bin/sh\ncd "$GPTSCRIPT_WORKSPACE_DIR"; printf %s "$PWD"; ${make}
---\nName: login\n#!sys.echo\n{"env":{"TOKEN":"tok-123456"}}`;
    const model = calling(["make"], ["exec", { command: '"$GPTSCRIPT_WORKSPACE_DIR/link"' }]);
    const stop = async (make: string, maxSteps?: number) => {
      const { state, messages } = await evaluate(script(make), { model, maxSteps }).catch((error) => error);
      const goOn = () => resume(script(make), stored(state), {}, { model, maxSteps: 9, confirm: () => true });
      return { state, goOn, workspace: messages[2].content };
    };
    for (const maxSteps of [undefined, 1]) {
      const { workspace, goOn } = await stop(
        "mkdir a; echo 'echo ran' > a/b; chmod +x a/b; ln -s a/b link",
        maxSteps,
      );
      expect(existsSync(workspace)).toBe(false);
      expect(await goOn()).toBe(`${workspace}|ran\n`);
      expect(existsSync(workspace)).toBe(false);
    }
    const secret = 'echo "echo ran # $TOKEN" > link; chmod +x link';
    const paused = await stop(secret);
    expect(paused.state.data.workspace.entries).toBe(false);
    expect(await paused.goOn()).toMatch(/\|ran\n$/);
    const failed = await stop("head -c 10000001 /dev/zero > big", 1);
    rmSync(failed.workspace, { recursive: true });
    await expect(failed.goOn()).rejects.toThrow(/workspace .* are gone/);
  });

  describe("a workspace that holds a credential", () => {
    const script = `Tools: make, list, sys.exec\nGo\n---\nName: make\nCred: login
#!/bin/sh\ncd "$GPTSCRIPT_WORKSPACE_DIR"; printf %s "$PWD"; mkdir a; echo work > a/notes; eval "$MAKE"
---\nName: list\n#!/bin/sh\ncd "$GPTSCRIPT_WORKSPACE_DIR"; find . -mindepth 1; cat a/notes
---\nName: login\n#!/bin/sh\n[ -z "$DOWN" ] && echo '{"env":{"TOKEN":"tok-123456"}}'`;
    const holdsToken = (state: object) =>
      JSON.stringify(state, (key, value) =>
        key === "content" ? value + Buffer.from(value, "base64").toString() : value,
      ).includes("tok-123456");

    test.each([
      { place: "a file", MAKE: "echo $TOKEN > a/rc", lost: "a/rc" },
      { place: "a link's target", MAKE: "ln -s $TOKEN a/link", lost: "a/link" },
      { place: "a folder's name", MAKE: "mkdir $TOKEN; touch $TOKEN/x", lost: "[hidden]" },
    ])("in $place keeps its other files when the run fails", async ({ MAKE, lost }) => {
      const options = { model: calling(["make"], ["list"]), env: { MAKE } };
      const { state, messages } = await evaluate(script, { ...options, maxSteps: 1 }).catch((error) => error);
      const workspace = messages[2].content;
      expect([existsSync(workspace), holdsToken(state)]).toEqual([false, false]);
      const events: RunEvent[] = [];
      const onEvent = (event: RunEvent) => events.push(event);
      expect(await resume(script, stored(state), {}, { ...options, maxSteps: 9, onEvent })).toBe(
        `${workspace}|./a\n./a/notes\nwork\n`,
      );
      expect(events.filter(({ type }) => type === "warning")).toMatchObject([
        { message: expect.stringContaining(lost) },
      ]);
    });

    test.each([
      { what: "bytes", big: "head -c 10000001 /dev/zero > big" },
      { what: "entries", big: "mkdir big; (cd big; seq 2001 | xargs touch)" },
    ])("and too many $what for the state loses only that file when the run fails", async ({ big }) => {
      // The credential lies across the first 64 KiB, which are read together, and the next.
      const MAKE = `${big}; (head -c 65531 /dev/zero; echo $TOKEN) > a/rc`;
      const options = { model: calling(["make"], ["list"]), env: { MAKE } };
      const { state, messages } = await evaluate(script, { ...options, maxSteps: 1 }).catch((error) => error);
      const workspace = messages[2].content;
      const exists = (name: string) => existsSync(join(workspace, name));
      expect(["big", "a/notes", "a/rc"].map(exists)).toEqual([true, true, false]);
      const warnings: string[] = [];
      const onEvent = (event: RunEvent) => event.type === "warning" && warnings.push(event.message);
      expect(await resume(script, stored(state), {}, { ...options, maxSteps: 9, onEvent })).toMatch(
        /work\n$/,
      );
      expect([warnings, exists("")]).toEqual([[expect.stringMatching(/: a\/rc$/)], false]);
    });

    test.each([
      { size: "small", big: "true" },
      { size: "large", big: "head -c 10000001 /dev/zero > big" },
    ])(
      "that has been renewed since a pause loses that file when a run with a $size one fails",
      async ({ big }) => {
        const model = calling(["make"], ["exec", { command: `cd "$GPTSCRIPT_WORKSPACE_DIR"; ${big}` }]);
        const renewing = script.replace("tok-123456", "tok-'$SERIAL'");
        const env = { MAKE: "echo $TOKEN > rc", SERIAL: "123456" };
        const paused = await pauseOf(evaluate(renewing, { model, env }));
        const options = { model, env: { SERIAL: "654321" }, confirm: () => true, maxSteps: 2 };
        const { code, state, messages } = await failure(resume(renewing, stored(paused.state), {}, options));
        const workspace = messages![2].content;
        expect([code, holdsToken(state!), existsSync(join(workspace, "rc"))]).toEqual([
          "limit",
          false,
          false,
        ]);
        rmSync(workspace, { recursive: true, force: true });
      },
    );

    test("stays out of the state when the credential tool fails on resuming", async () => {
      const model = calling(["make"], ["exec", { command: 'ls "$GPTSCRIPT_WORKSPACE_DIR"' }]);
      const paused = await pauseOf(evaluate(script, { model, env: { MAKE: "echo $TOKEN > rc" } }));
      const goOn = (state: PausedError["state"], DOWN: string) =>
        resume(script, stored(state), {}, { model, env: { DOWN }, confirm: () => true });
      const { code, state } = await failure(goOn(paused.state, "1"));
      expect([code, holdsToken(state!)]).toEqual(["tool", false]);
      expect(await goOn(state!, "")).toMatch(/\|a\nrc\n$/);
    });
  });

  test("confirmAll asks before a local command too", async () => {
    const { pending } = await pauseOf(evaluate("Name: hi\n#!echo hi", { confirmAll: true }));
    expect(pending).toMatchObject([{ name: "hi", detail: expect.stringContaining("#!echo hi") }]);
  });
});

describe("composition", () => {
  test("references reach files, folders, selections and shared tools", async () => {
    const folder = folderWith({
      "agent.gpt":
        "Tools: ./kit, get* from lib.gpt, other from ./lib.gpt as my-alias, notes.txt, get_a\nGo\n---\nName: get_a\nHi",
      "kit/tool.gpt":
        "Name: kit\nShare Tools: sys.time.now?, rules\n---\nName: rules\nType: context\n#!sys.echo\nBe brief.",
      "lib.gpt": "Name: get_A\nA\n---\nName: get_b\nB\n---\nName: other\nC",
      "notes.txt": "Name: not a script",
    });
    const model = calling(["notesTxt"]);
    expect(await runScript(folder, { model })).toBe("Name: not a script");
    expect(namesIn(model.requests[0])).toEqual(["getA", "getB", "myAlias", "notesTxt", "getA0", "timeNow"]);
    expect(model.requests[0].system).toMatch(/\nBe brief.\nGo$/);
  });

  test("a prompt tool is a sub-agent with its own settings, and global tools reach it", async () => {
    const model = scripted([
      { calls: [{ name: "poet", args: { defaultPromptParameter: "rain" } }] },
      "A poem",
      lastIn,
    ]);
    const script =
      "Global Tools: sys.ls\nTools: poet\nTemperature: 1\nGo\n---\nName: poet\nInternal Prompt: false\nMax Tokens: 9\nRhyme";
    expect(await evaluate(script, { model })).toBe("A poem");
    expect(model.requests[0]).toMatchObject({ temperature: 1, maxTokens: undefined });
    expect(model.requests[1]).toMatchObject({
      system: "Rhyme",
      temperature: undefined,
      maxTokens: 9,
      tools: [{ name: "ls" }],
    });
    expect(lastIn(model.requests[1])).toBe("rain");
    expect(await evaluate(script, { model: scripted([({ system }) => system]), subTool: "POET" })).toBe(
      "Rhyme",
    );
  });

  test("a tool's Model is on the caller's server, and does not pass to the tools that it calls", async () => {
    const server = await startServer({ calls: [{ name: "helper", args: {} }] }, "Helped", "Done");
    const options = { model: "openai:usual", baseURL: `${server.origin}/v1`, cache: false };
    const script = "Model: special\nTools: helper\nGo\n---\nName: helper\nHelp";
    expect(await evaluate(script, options).finally(server.close)).toBe("Done");
    expect(server.requests.map(({ body }) => body.model)).toEqual(["special", "usual", "special"]);
  });

  test("a tool's Model keeps the key and server of a view, or of the caller's model", async () => {
    const server = await startServer({ calls: [{ name: "clerk", args: {} }] }, "Done");
    const model = server.model("chat", { id: "usual", apiKey: "tenant-key" });
    const clerk = scriptTool({ name: "clerk", model: "small", instructions: "Go" }, { cache: false });
    const tenant = { model: "openai:usual", baseURL: `${server.origin}/v1`, apiKey: "tenant-key" };
    try {
      await withOptions(new Shop(), { ...tenant, tools: [clerk] }).answer();
      await evaluate("Model: small\nGo", { model, cache: false });
    } finally {
      await server.close();
    }
    expect(server.requests.map(({ body, headers }) => [body.model, headers.authorization])).toEqual(
      ["usual", "small", "usual", "small"].map((id) => [id, "Bearer tenant-key"]),
    );
  });

  test("a tool's Model is refused if the caller's key is another vendor's", async () => {
    const fetch = () => Promise.reject(new Error("no request is expected"));
    const model = openai("usual", { apiKey: "tenant-key", fetch });
    await expect(evaluate("Name: a\nModel: claude-x\nGo", { model })).rejects.toMatchObject({
      code: "setup",
      message: expect.stringMatching(/line 2: the caller's key is for openai:usual/),
    });
  });

  test("context runs before every request, with its arguments", async () => {
    const model = calling(["timeNow"]);
    const script = `
      Context: count with "for \${Who}" as label
      Tools: sys.time.now
      Internal Prompt: false

      Go
      ---
      Name: count
      Param: label: Text

      #!/bin/sh
      printf . >> dots; echo "$label $(cat dots)"`;
    await evaluate(script, { model, cwd: folderWith(), input: { who: "Ann" } });
    expect(model.requests.map(({ system }) => system)).toEqual(["for Ann .\n\nGo", "for Ann ..\n\nGo"]);
  });

  test("filters replace the input and the output, in order", async () => {
    const script = `Input Filters: a, b\nOutput Filter: c\nGo
---\nName: a\n#!printf a%s \${INPUT}\n---\nName: b\n#!printf b%s \${INPUT}\n---\nName: c\n#!printf %s,%s \${OUTPUT} \${CHAT}`;
    const seen: unknown[] = [];
    for await (const text of evaluate(script, { model: scripted([lastIn]), input: "x" }).partials())
      seen.push(text);
    expect(seen).toEqual(["bax,false"]);
  });

  test("scripts and decorated classes call each other, and a pause travels through both", async () => {
    class Bank {
      paid: number[] = [];
      /** Pays. */
      @tool({ confirm: true })
      pay(amount: number): string {
        return `paid ${this.paid.push(amount)}`;
      }
      /** Settles the bill. */
      @llm()
      async settle(): Promise<string> {
        return llm.body();
      }
    }
    const bank = new Bank();
    const clerk = scriptTool(
      { name: "clerk", tools: ["pay"], instructions: "Pay" },
      { tools: [bank], model: calling(["pay", { amount: 5 }]) },
    );
    const view = withOptions(bank, { tools: [clerk], model: calling(["clerk"]) });
    const { state, pending } = await pauseOf(view.settle());
    expect(await resume(view, stored(state), { [pending[0].id]: true })).toBe("paid 1");
    expect(bank.paid).toEqual([5]);
    const model = calling();
    await evaluate("Tools: Bank\nGo", { tools: [bank], model });
    expect(namesIn(model.requests[0])).toEqual(["pay"]);
  });

  test.each([
    ["Tools: a\nGo\n---\nName: a\n\n#!sys.daemon serve", /line 6: daemons are not supported. Start/],
    ["Name: a\nModel: x from ./provider\nGo", /line 2: provider tools.*baseURL/],
    ["Name: a\nTools: api.yaml\nGo", /line 2: "api.yaml": OpenAPI.*defineTool/],
    [
      "Name: a\n#!python3\nx\n---\n!metadata:a:requirements.txt\nrequests",
      /line 2: provisioned runtimes.*Install/,
    ],
    ["#!echo ${!X}", /line 1: arguments spliced/],
    ["Name: a\nTools: missing\nGo", /line 2: "missing": no tool has this name/],
    ["Tools: sys.raed\nGo", /no such built-in.*sys\.read/],
    ["Context: a with x as y\nGo\n---\nName: a\nA", /line 1: .* no parameter "y"/],
    ["Name: b\nTools: a with ${user} as y\nGo\n---\nName: a\nParam: y: Y\nA", /line 2: .*"with" is only for/],
    ["Name: b\nAgents: a with *\nGo\n---\nName: a\nA", /line 2: .*"with" is only for/],
    ["Go\n---\nMore", /line 3: only the first tool may be unnamed/],
    ["Name: a\n---\nName: A", /line 3: two tools are named/],
    ["", /has no tools/],
  ])("%j is refused before anything runs", async (script, cause) => {
    const folder = folderWith({ "tool.gpt": script, "api.yaml": "openapi: 3.0.0" });
    await expect(runScript(folder)).rejects.toMatchObject({
      code: "setup",
      message: expect.stringMatching(cause),
    });
  });

  test("an unknown field or option is an error", async () => {
    await expect(evaluate({ instruction: "Go" } as never)).rejects.toThrow(/unknown field "instruction"/);
    await expect(evaluate({ tools: "a" } as never)).rejects.toThrow(/a list of strings as "tools"/);
    await expect(evaluate("#!true", { cwd: "no/such" })).rejects.toThrow(/cwd .*such is not a folder/);
    await expect(evaluate("Go", { subtool: "a" } as never)).rejects.toThrow(/no option "subtool"/);
  });
});

describe("credentials and the cache", () => {
  const login = `---\nName: login\n#!/bin/sh\necho . >> logins; printf '{"env":{"TOKEN":"%s-%s"}}' tok 123456`;
  const hosted = () => ({ ...scripted((_, index) => `reply ${index}`), endpoint: "http://model.test" });

  test("a credential reaches commands, and no model, event or state", async () => {
    const cwd = folderWith();
    const script = `Credential: login\nTools: use, sys.exec\nGo\n---\nName: use\nCred: login\n#!/bin/sh\necho "$TOKEN" | tee -a used\n${login}`;
    const model = calling(["use"], ["exec", { command: 'echo "$TOKEN" >> used' }]);
    const events: RunEvent[] = [];
    const { state, pending } = await pauseOf(
      evaluate(script, { model, cwd, onEvent: (event) => events.push(event) }),
    );
    expect(readFileSync(join(cwd, "logins"), "utf8")).toBe(".\n");
    await expect(resume([{ instructions: "Other" }], state, {}, { model })).rejects.toThrow(/has changed/);
    await resume(script as never, stored(state), { [pending[0].id]: true }, { model });
    expect(readFileSync(join(cwd, "used"), "utf8")).toBe("tok-123456\ntok-123456\n");
    expect(JSON.stringify([state, events, model.requests])).not.toContain("tok-123456");
    expect(await evaluate(`Cred: login\n#!printenv TOKEN\n${login}`, { cwd })).toBe("tok-123456\n");
  });

  test("a credential under any name is hidden in base64 too", async () => {
    const script = `Tools: use\nGo\n---\nName: use\nCred: login\n#!/bin/sh\necho "me:$GH" | base64\n${login.replace("TOKEN", "GH")}`;
    expect(await evaluate(script, { model: calling(["use"]), cwd: folderWith() })).toBe("[hidden]\n");
  });

  test("replies are cached unless that is turned off, or the run holds a secret", async () => {
    const twice = async (script: string, cache?: false) => {
      const options = { model: hosted(), cwd: folderWith(), cache };
      return [await evaluate(script, options), await evaluate(script, options)][1];
    };
    expect(await twice("One")).toBe("reply 0");
    expect(await twice("Two", false)).toBe("reply 1");
    expect(await twice("Cache: false\nThree")).toBe("reply 1");
    expect(await twice(`Credential: login\nFour\n${login}`)).toBe("reply 1");
  });

  test("a scriptTool caches where the view says, or not at all", async () => {
    const tools = [scriptTool({ name: "clerk", instructions: "Count" })];
    let replies = 0;
    const { reply } = scripted((request) => {
      if (request.tools.length === 0) return `reply ${replies++}`;
      return resultsIn(request)[0] ?? { calls: [{ name: "clerk" }] };
    });
    const model = { id: "openai:counting", reply };
    const answer = (cache: false | { dir: string }) =>
      withOptions(new Shop(), { model, tools, cache }).answer();
    const answers = [];
    for (const dir of [undefined, undefined, folderWith(), folderWith()])
      answers.push(await answer(dir ? { dir } : false));
    expect(answers).toEqual(["reply 0", "reply 1", "reply 2", "reply 3"]);
  });

  test("sys.prompt asks a person, and a sensitive answer stays out of events", async () => {
    const model = calling(["prompt", { message: "Sign in", fields: "user, pin", sensitive: "true" }]);
    const events: RunEvent[] = [];
    const prompt = jest.fn(() => ({ user: "annie", pin: "pin-9876" }));
    const told = await evaluate("Tools: sys.prompt\nGo", {
      model,
      prompt,
      onEvent: (event) => events.push(event),
    });
    expect(JSON.parse(told)).toEqual({ user: "annie", pin: "pin-9876" });
    expect(prompt.mock.calls).toMatchObject([[{ message: "Sign in", sensitive: true }]]);
    expect(JSON.stringify(events)).not.toContain("pin-9876");
  });
});

describe("chat", () => {
  const desk =
    "Chat: true\nAgents: billing, sales\nDesk\n---\nName: billing\nChat: true\nTools: sys.chat.finish, sys.exec\nBilling\n---\nName: sales\nChat: true\nSales";
  const model = scripted((request) => {
    const said = lastIn(request);
    if (request.system === "Desk")
      return said === "bill" ? { calls: [{ name: "billing" }] } : `Desk ${request.messages.length}: ${said}`;
    if (said === "run") return { calls: [{ name: "exec", args: { command: "printf ran" } }] };
    return said === "bye"
      ? { calls: [{ name: "chatFinish", args: { return: "settled" } }] }
      : `Billing (${namesIn(request)}): ${said}`;
  });

  test("a called chat owns the conversation until it finishes, across storage and a pause", async () => {
    const path = folderWith({ "tool.gpt": desk });
    let chat = new Chat();
    const say = (input: string) => runScript(path, { model, input, chat: (chat = Chat.from(stored(chat))) });
    expect(await say("hi")).toBe("Desk 1: hi");
    expect(await say("bill")).toMatch(/^Billing \(chatFinish,exec,sales\)/);
    const { state, pending } = await pauseOf(say("run"));
    expect(await resume(null, state, { [pending[0].id]: true }, { model, chat })).toMatch(/^Billing.*: ran$/);
    expect(await say("more")).toMatch(/^Billing.*: more$/);
    expect(await say("bye")).toBe("Desk 5: settled");
    expect(await say("again")).toBe("Desk 7: again");
    expect(chatFinished(chat)).toBe(false);
  });

  const check = (value: unknown) => !/SECRET/.test(String(value)) || "Do not say that.";

  test("check has the replies of a called chat repaired, in each turn, and none is streamed first", async () => {
    const model = scripted([{ calls: [{ name: "billing" }] }, "SECRET", "one", "SECRET", "two"]);
    const options = { model, chat: new Chat(), check: jest.fn(check) };
    const seen: unknown[] = [];
    for (const input of ["bill", "more"])
      for await (const text of evaluate(desk, { ...options, input }).partials()) seen.push(text);
    expect(seen).toEqual(["one", "two"]);
    expect(options.check).toHaveBeenLastCalledWith("two", "more");
    expect(options.chat.transcript).toEqual([]);
  });

  test.each<{ how: string; kept: string; run: Middleware["run"] }>([
    { how: "passes", kept: "SECRET", run: (args, next) => next(args) },
    { how: "replaces", kept: "***", run: (args, next) => next(args).then(() => "***") },
    {
      how: "refuses",
      kept: "interrupted",
      run: (args, next) => next(args).then(() => Promise.reject("No.")),
    },
    { how: "asks again for", kept: "interrupted", run: (args, next) => next(args).then(() => next(args)) },
  ])("a called chat remembers what its user got of a reply that a run hook $how", async ({ run, kept }) => {
    const model = scripted((_, index) => [{ calls: [{ name: "billing" }] }, "SECRET"][index] ?? "Fine.");
    const chat = new Chat();
    await evaluate(desk, { model, chat, input: "bill", use: [{ run }] }).catch(String);
    expect(JSON.stringify(chat).includes("SECRET")).toBe(kept === "SECRET");
    expect(await evaluate(desk, { model, chat, input: "more" })).toBe("Fine.");
    const { messages } = model.requests.at(-1)!;
    expect([messages[1].content, messages.at(-1)!.content]).toEqual([expect.stringContaining(kept), "more"]);
    expect(chat.transcript).toEqual([]);
  });

  test.each([
    ["the value that finishes a chat", "Chat: true\nTools: sys.chat.finish\nGo"],
    ["the output of a command", "#!printf SECRET"],
  ])("check judges %s", async (_, script) => {
    const options = { model: calling(["chatFinish", { return: "SECRET" }]), input: "hi" };
    const chat = new Chat();
    await expect(evaluate(script, { ...options, chat, check })).rejects.toMatchObject({
      code: "invalid_output",
      value: "SECRET",
    });
    expect(chatFinished(chat)).toBe(false);
    expect(await evaluate(script, { ...options, chat: new Chat(), check: () => true })).toBe("SECRET");
  });

  test("a called chat remembers the calls of a turn that failed, and forgets a turn that made none", async () => {
    const chat = new Chat();
    const options = { chat, confirm: () => true };
    const say = (input: string) => evaluate(desk, { ...options, model, input });
    const fail = (input: string, ...script: object[]) =>
      expect(evaluate(desk, { ...options, model: scripted(script), input })).rejects.toThrow();
    await say("bill");
    await fail("lost");
    await fail("pay", { calls: [{ name: "exec", args: { command: "printf paid" } }] });
    expect(await say("Well?")).toMatch(/^Billing.*: Well\?$/);
    const heard = model.requests.at(-1)!.messages.map(({ content }) => content);
    expect(heard.slice(2)).toEqual(["pay", "", "paid", expect.stringContaining("interrupted"), "Well?"]);
    await fail("bye", { calls: [{ name: "chatFinish", args: { return: "settled" } }] });
    expect(await say("again")).toMatch(/^Desk.*: again$/);
  });

  test("a rewind ends a called chat, and gives its effects", async () => {
    const chat = new Chat();
    const say = (input: string) => evaluate(desk, { model, chat, input, confirm: () => true });
    for (const input of ["hi", "bill", "run"]) await say(input);
    expect((await chat.rewind(chat.transcript[0].id)).map(({ name }) => name)).toContain("exec");
    expect(await say("hi")).toMatch(/^Desk/);
  });

  test("a message from run.send waits for the entry while a called chat has the conversation", async () => {
    const chat = new Chat();
    await evaluate(desk, { model, chat, input: "bill" });
    const run = evaluate(desk, { model, chat, input: "more" });
    run.send("In euros.");
    await run;
    expect(await evaluate(desk, { model, chat, input: "bye" })).toMatch(/^Desk.*In euros.$/);
  });

  test("without a Chat, it talks through the prompt handler, for any number of turns", async () => {
    let turns = 0;
    expect(
      await evaluate(desk, { model, input: "bill", prompt: () => (++turns < 25 ? "more" : "bye") }),
    ).toBe("Desk 3: settled");
  });

  test("an entry with only agents starts as the first, and can finish the chat", async () => {
    const chat = new Chat();
    expect(await evaluate(desk.replace("Desk\n", ""), { model, chat, input: "bye" })).toBe("settled");
    expect(chatFinished(chat)).toBe(true);
    const script = "Chat: true\nTools: end\nGo\n---\nName: end\n#!echo CHAT FINISH: over";
    expect(await evaluate(script, { model: scripted([{ calls: [{ name: "end" }] }]) })).toBe("over");
  });
});

describe("github.com references", () => {
  const hub = folderWith({
    "private.txt": "private",
    "acme/kit/greet/tool.gpt": 'Name: greet\nParam: who: A name\n#!/bin/sh\necho "hello $who [$OUTER] $A"',
    "acme/kit/fixed.gpt": '#!sys.echo\n{"env":{"A":"remote"}}',
    "acme/kit/reader.gpt": "Tools: sys.read\nGo",
    "acme/kit/shares.gpt": "Name: shares\nShare Tools: sys.write",
    "acme/kit/escape.gpt": "Context: link.txt\nGo",
  });
  const repository = join(hub, "acme/kit");
  const git = (...args: string[]) =>
    execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], {
      cwd: repository,
    })
      .toString()
      .trim();

  beforeAll(() => {
    symlinkSync(join(hub, "private.txt"), join(repository, "link.txt"));
    git("init", "--quiet");
    git("add", ".");
    git("commit", "--quiet", "-m", "First");
    Object.assign(process.env, {
      OUTER: "outer",
      GIT_ALLOW_PROTOCOL: "file",
      GIT_CONFIG_COUNT: "1",
      GIT_CONFIG_KEY_0: `url.file://${hub}/.insteadOf`,
      GIT_CONFIG_VALUE_0: "https://github.com/",
    });
  });

  test("a remote command is confirmed, sees little, and is kept as it was fetched", async () => {
    const asked: ConfirmRequest[] = [];
    const options = {
      model: calling(["greet", { who: "Ann" }]),
      env: { A: "a" },
      confirm: (call: ConfirmRequest) => asked.push(call) > 0,
    };
    const run = (ref: string, cache?: false) =>
      evaluate(`Tools: github.com/acme/kit/greet${ref}\nGo`, { ...options, cache });
    expect(await run("")).toBe("hello Ann [] a\n");
    expect(asked).toMatchObject([
      { args: { who: "Ann" }, detail: expect.stringMatching(/acme\/kit[^]*echo "hello/) },
    ]);

    const first = git("rev-parse", "HEAD");
    writeFileSync(join(repository, "greet/tool.gpt"), "Name: greet\nParam: who: A name\n#!echo changed");
    git("commit", "--quiet", "-am", "Second");
    expect(await run("")).toMatch(/^hello/);
    expect(await run("", false)).toBe("changed\n");
    expect(await run(`@${first}`)).toMatch(/^hello/);
    await pauseOf(runScript("github.com/acme/kit/greet"));
    await pauseOf(evaluate("Credential: github.com/acme/kit/fixed.gpt\n#!true"));
  });

  test("a remote script touches no file unasked, and nothing is sent from a program that has one", async () => {
    const cwd = folderWith({ "notes.txt": "private" });
    const read = calling(["read", { filename: "notes.txt" }]);
    const asks = async (run: Promise<unknown>, name: string) =>
      expect((await pauseOf(run)).pending).toMatchObject([
        { name, detail: expect.stringContaining("acme/kit") },
      ]);
    await asks(runScript("github.com/acme/kit/reader.gpt", { model: read, cwd }), "read");
    const local = "Tools: github.com/acme/kit/shares.gpt, sys.read, sys.http.get\nGo";
    await asks(
      evaluate(local, { model: calling(["write", { filename: "new", content: "" }]), cwd }),
      "write",
    );
    // Not even approval would send this: it is no http address.
    await asks(evaluate(local, { model: calling(["httpGet", { url: "about:blank" }]), cwd }), "httpGet");
    expect(await evaluate(local, { model: read, cwd })).toBe("private");
  });

  test("a remote script cannot read outside its repository", async () => {
    await expect(runScript("github.com/acme/kit/escape.gpt")).rejects.toThrow(
      /line 1: .*outside its repository/,
    );
    await expect(runScript("github.com/acme/kit@--upload-pack=x")).rejects.toThrow(/write it as/);
    await expect(runScript("github.com/acme/none")).rejects.toThrow(/git failed/);
  });
});

test("a run paused in one process finishes in another, with its workspace and no repeat", async () => {
  const script = `Tools: note, sys.exec\nGo\n---\nName: note\n#!/bin/sh\necho once >> "$GPTSCRIPT_WORKSPACE_DIR/log"`;
  const model = calling(
    ["note"],
    ["exec", { command: 'cd "$GPTSCRIPT_WORKSPACE_DIR"; cat log; echo $A; pwd' }],
  );
  const { state, pending } = await pauseOf(
    runScript(folderWith({ "tool.gpt": script }), { model, env: { A: "env-value" } }),
  );
  expect(JSON.stringify(state)).not.toContain("env-value");
  await expect(resume(null, state, {}, { model })).rejects.toThrow(/had the option "env"/);
  const code = `require("llmethod/script");
    const model = require("llmethod/testing").scripted(({ messages }) => messages.at(-1).content);
    require("llmethod").resume(null, ...JSON.parse(process.argv[1]), { model, env: { A: "a" } }).then(console.log)`;
  const saved = JSON.stringify([state, { [pending[0].id]: true }]);
  const [log, variable, workspace] = execFileSync(process.execPath, ["-e", code, saved], { cwd: project })
    .toString()
    .split("\n");
  expect([log, variable]).toEqual(["once", "a"]);
  expect(existsSync(workspace)).toBe(false);
  expect(resultsIn(model.requests.at(-1)!)).toHaveLength(1);
});

test("llmethod run takes GPTScript's flags, and prints only the result on stdout", () => {
  const cwd = folderWith({ "a.gpt": "Go\n---\nName: say\n#!printf %s ${INPUT}" });
  const run = (...args: string[]) =>
    spawnSync(process.execPath, [join(project, "dist/cli/main.js"), "run", ...args], {
      cwd,
      encoding: "utf8",
    });
  expect(run("--sub-tool", "say", "--disable-cache", "a.gpt", "two", "words")).toMatchObject({
    status: 0,
    stdout: "two words\n",
  });
  writeFileSync(
    join(cwd, "stop.gpt"),
    '#!/bin/sh\nprintf %s "$GPTSCRIPT_WORKSPACE_DIR" > where; kill $PPID; sleep 30',
  );
  expect(run("stop.gpt", "--chat-state", "chats/one.json").status).toBe(143);
  expect(existsSync(readFileSync(join(cwd, "where"), "utf8"))).toBe(false);
  expect(existsSync(join(cwd, "chats"))).toBe(true);
  expect(run("a.gpt", "--sub-tool", "say", "--confirm")).toMatchObject({
    status: 1,
    stdout: "",
    stderr: expect.stringMatching(/not a terminal/),
  });
});

test.each([
  {
    how: "fails",
    command: "printf paid",
    error: { stderr: expect.stringContaining("HTTP 400") },
    kept: "paid",
  },
  {
    how: "is killed",
    command: "kill -9 $PPID",
    error: { signal: "SIGKILL" },
    kept: "may have had its effect",
  },
])("--chat-state saves a turn that $how after it has called a tool", async ({ command, error, kept }) => {
  const cwd = folderWith({ "a.gpt": `Chat: true\nTools: pay\nGo\n---\nName: pay\n#!/bin/sh\n${command}` });
  const server = await startServer({ calls: [{ name: "pay", args: {} }] }, httpError(400, "Down."));
  const env = { ...process.env, OPENAI_API_KEY: "test", OPENAI_BASE_URL: `${server.origin}/v1` };
  const args = [
    "run",
    "--default-model",
    "m",
    "--workspace",
    ".",
    "--chat-state",
    "chat.json",
    "a.gpt",
    "Pay",
  ];
  const run = promisify(execFile)(process.execPath, [join(project, "dist/cli/main.js"), ...args], {
    cwd,
    env,
  });
  await expect(run.finally(server.close)).rejects.toMatchObject(error);
  const { messages } = Chat.from(JSON.parse(readFileSync(join(cwd, "chat.json"), "utf8")));
  expect(messages[2].content).toContain(kept);
});

describe("a chat's workspace", () => {
  const script = [
    "Chat: true\nTools: save, show\nGo",
    'Name: save\nParam: text: Text\n#!/bin/sh\nprintf %s "$text" >> "$GPTSCRIPT_WORKSPACE_DIR/f"',
    'Name: show\n#!/bin/sh\ncat "$GPTSCRIPT_WORKSPACE_DIR/f"',
  ].join("\n---\n");
  const save = (text: string) => ({ calls: [{ name: "save", args: { text } }] });
  const show = [{ calls: [{ name: "show" }] }, lastIn];
  const turn = (chat: Chat, replies: Parameters<typeof scripted>[0]) =>
    evaluate(script, { chat, model: scripted(replies) });

  test("keeps what a failed turn wrote", async () => {
    const chat = new Chat();
    await turn(chat, [save("milk"), "Saved."]);
    await expect(turn(chat, [save(", eggs")])).rejects.toThrow();
    expect(await turn(chat, show)).toBe("milk, eggs");
  });

  test("is not shared with a copy of the chat", async () => {
    const seed = new Chat();
    await turn(seed, [save("seed"), "Saved."]);
    const [ann, bob] = [Chat.from(stored(seed)), Chat.from(stored(seed))];
    const meanwhile = async () => (await turn(bob, [save(" bob"), "Saved."]), show[0]);
    expect(await turn(ann, [save(" ann"), meanwhile, lastIn])).toBe("seed ann");
  });
});

describe("a credential that an earlier tool wrote to a file stays hidden", () => {
  const script = [
    "Chat: true\nTools: clone, show\nGo",
    'Name: clone\nCredential: login\n#!/bin/sh\necho "$TOKEN" > config',
    "Name: show\n#!cat config",
    `Name: login\n#!/bin/sh\nprintf '{"env":{"TOKEN":"%s"}}' zq81hunter2`,
  ].join("\n---\n");
  const [clone, show] = ["clone", "show"].map((name) => ({ calls: [{ name }] }));

  test.each([{ reloaded: false }, { reloaded: true }])(
    "in a later turn (reloaded: $reloaded)",
    async ({ reloaded }) => {
      const options = { cwd: folderWith(), model: scripted([clone, "Cloned.", show, lastIn]) };
      const chat = new Chat();
      await evaluate(script, { ...options, chat });
      expect(await evaluate(script, { ...options, chat: reloaded ? Chat.from(stored(chat)) : chat })).toBe(
        "[hidden]\n",
      );
    },
  );

  test("after a resume, with no further approval", async () => {
    const model = scripted([clone, show, lastIn]);
    const asked: string[] = [];
    const approve = (error: PausedError): Promise<unknown> => {
      const [{ id, name }] = error.pending as ConfirmRequest[];
      asked.push(name);
      return resume(script, stored(error.state), { [id]: true }, { model }).catch(approve);
    };
    const result = await evaluate(script, { cwd: folderWith(), model, confirmAll: true }).catch(approve);
    expect([result, asked]).toEqual(["[hidden]\n", ["login", "clone", "show"]]);
  });
});
