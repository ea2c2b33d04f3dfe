import { execFileSync } from "node:child_process";
import {
  chmodSync,
  existsSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { createServer, type RequestListener, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { configure, PausedError, resume, task, type Options, type Tool } from "llmethod";
import { files, http, isPublicAddress, shell } from "llmethod/tools";
import { scripted } from "llmethod/testing";
import { calling, type Made } from "./calling";
import { folderWith } from "./folders";

/** What the model is told by each call. */
async function use(tools: Tool[], calls: Made[], options: Options = {}) {
  const { result } = await task("Go", { model: calling(...calls), tools, ...options });
  return result as string[];
}
const confirm = () => true;

describe("files", () => {
  test("a read that follows a write in one reply gets the new text", async () => {
    const calls = [
      { name: "write", args: { filename: "a.txt", content: "new" } },
      { name: "read", args: { filename: "a.txt" } },
    ];
    const model = scripted([{ calls }, { result: { result: "", message: "" } }]);
    await task("Go", { model, tools: files({ root: folderWith({ "a.txt": "old" }) }), confirm });
    expect(model.requests[1].messages.at(-1)!.content).toBe("new");
  });

  test("find takes an absolute pattern, and a name with brackets as it is", async () => {
    const root = folderWith({ "app/[id]/page.tsx": "", "a.txt": "" });
    const patterns = [`${root}/*.txt`, "app/[id]/page.tsx", "/elsewhere/*"];
    expect(
      await use(
        files({ root }),
        patterns.map((pattern) => ["find", { pattern }]),
      ),
    ).toEqual(["a.txt", "app/[id]/page.tsx", expect.stringContaining("must be inside")]);
  });

  test("a run works freely with the files that it creates", async () => {
    const root = folderWith({ "b.md": "\uFEFFbee" });
    const told = await use(files({ root }), [
      ["write", { filename: "notes/a.md", content: "é" }],
      ["write", { filename: "notes/a.md", content: "one" }],
      ["append", { filename: "notes/a.md", content: " two" }],
      ["read", { filename: "notes/a.md" }],
      ["read", { filename: join(root, "b.md") }],
      ["ls", {}],
      ["find", { pattern: "*.md" }],
      ["stat", { filepath: "b.md" }],
      ["remove", { location: "notes/a.md" }],
    ]);
    expect(told[0]).toBe("Wrote 2 bytes to notes/a.md.");
    expect(told.slice(3, 7)).toEqual(["one two", "bee", "b.md\nnotes/", "b.md\nnotes/a.md"]);
    expect(told[7]).toMatch(/file, mode \d+, 6 bytes/);
    expect(readdirSync(join(root, "notes"))).toEqual([]);
  });

  test("no path or link leads out of the root", async () => {
    const top = folderWith({ "root/in.txt": "in", "root-other/secret.txt": "secret" });
    const [root, other] = [join(top, "root"), join(top, "root-other")];
    symlinkSync(other, join(root, "door"));
    symlinkSync(join(other, "new.txt"), join(root, "dangling"));
    const paths = [
      "../root-other/secret.txt",
      join(other, "secret.txt"),
      "door/secret.txt",
      "door/a/b",
      "dangling",
    ];
    const calls = paths.flatMap((path): Made[] => [
      ["read", { filename: path }],
      ["write", { filename: path, content: "x" }],
      ["ls", { dir: path }],
    ]);
    const told = await use(files({ root }), [...calls, ["remove", { location: "door/secret.txt" }]], {
      confirm,
    });
    for (const result of told) expect(result).toMatch(/outside the allowed folder/);
    expect(await use(files({ root }), [["find", { pattern: "*.txt" }]])).toEqual(["in.txt"]);

    await use(files({ root }), [["remove", { location: "door" }]], { confirm });
    expect(readdirSync(other)).toEqual(["secret.txt"]);
    expect(readFileSync(join(other, "secret.txt"), "utf8")).toBe("secret");
  });

  test.each<Made>([
    ["write", { filename: "mine.txt", content: "x" }],
    ["append", { filename: "mine.txt", content: "x" }],
    ["remove", { location: "mine.txt" }],
    ["write", { filename: ".git/hooks/pre-commit", content: "x" }],
  ])("%s %j waits for approval", async (name, args) => {
    const root = folderWith({ "mine.txt": "mine" });
    await expect(use(files({ root }), [[name, args]])).rejects.toMatchObject({ pending: [{ name, args }] });
    expect(readFileSync(join(root, "mine.txt"), "utf8")).toBe("mine");
    expect(readdirSync(root)).toEqual(["mine.txt"]);
  });

  test("a file belongs to the run that made it, across a pause, and to no other", async () => {
    const root = folderWith({ "old.sh": "old" });
    chmodSync(join(root, "old.sh"), 0o750);
    const tools = files({ root });
    const write = (filename: string): Made => ["write", { filename, content: "new" }];
    const model = calling(write("new.txt"), write("old.sh"), write("new.txt"));
    const { state, pending } = (await task("Go", { model, tools }).catch((error) => error)) as PausedError;
    await resume(null, state, { [pending[0].id]: true }, { model, tools: files({ root }) });
    expect(statSync(join(root, "old.sh")).mode & 0o777).toBe(0o750);
    await expect(use(tools, [write("new.txt")])).rejects.toBeInstanceOf(PausedError);
  });

  test("a file that appears after the check is not overwritten", async () => {
    const root = folderWith();
    const told = await use(files({ root }), [["write", { filename: "a", content: "model" }]], {
      onEvent: (event) => event.type === "toolStart" && writeFileSync(join(root, "a"), "user"),
    });
    expect(told[0]).toMatch(/created by someone else/);
    expect(readFileSync(join(root, "a"), "utf8")).toBe("user");
  });

  test("changes to one file in one reply are made in order", async () => {
    const root = folderWith();
    const calls = ["write", "append", "append"].map((name, at) => ({
      name,
      args: { filename: "a", content: `${at}` },
    }));
    const model = scripted([{ calls }, { result: { result: "", message: "" } }]);
    await task("Go", { model, tools: files({ root }) });
    expect(readFileSync(join(root, "a"), "utf8")).toBe("012");
  });

  test("the model hears why a file cannot be read", async () => {
    const root = folderWith({
      binary: Buffer.from([1, 0]),
      latin: Buffer.from("é", "latin1"),
      big: "x".repeat(11),
    });
    execFileSync("mkfifo", [join(root, "pipe")]);
    const names = ["binary", "latin", "big", "pipe", "none", "a\0b", "a/".repeat(3000)];
    const told = await use(
      files({ root, maxBytes: 10 }),
      names.map((filename) => ["read", { filename }]),
    );
    const causes = [
      /not UTF-8/,
      /not UTF-8/,
      /limit of 10/,
      /not a file/,
      /no such file/,
      /null bytes|must be/,
      /up to 4096/,
    ];
    expect(told).toEqual(causes.map((cause) => expect.stringMatching(cause)));
  });

  test("its options are checked", () => {
    expect(files({ readOnly: true }).map(({ name }) => name)).toEqual(["read", "ls", "find", "stat"]);
    expect(() => files({ rot: "." } as never)).toThrow(/no option "rot"/);
    expect(() => files({ root: join(folderWith(), "none") })).toThrow(/is not a folder/);
  });
});

describe("shell", () => {
  const exec = (command: string): Made[] => [["exec", { command }]];
  afterEach(() => configure({ env: undefined }));

  test("nothing runs without approval", async () => {
    const cwd = folderWith();
    await expect(use(shell({ cwd }), exec("touch ran"))).rejects.toBeInstanceOf(PausedError);
    expect(await use(shell({ cwd }), exec("touch ran"), { confirm: () => false })).toEqual([
      expect.stringMatching(/denied/),
    ]);
    expect(readdirSync(cwd)).toEqual([]);
  });

  test("a command sees a minimal environment, and `env`", async () => {
    process.env.LLMETHOD_TEST_KEY = "key";
    const command = exec('echo "[$LLMETHOD_TEST_KEY] $A $B $C"');
    expect(await use(shell({ env: { A: "a" } }), command, { confirm, env: { B: "b" } })).toEqual([
      "[] a b \n",
    ]);
    configure({ env: { C: "c" } });
    expect(await use(shell(), command, { confirm, env: { B: "b" } })).toEqual(["[]  b c\n"]);
  });

  test("a failure, the output cap and the timeout are told to the model", async () => {
    const calls = [...exec("echo oops >&2; exit 3"), ...exec("yes")];
    const [failed, endless] = await use(shell({ maxBytes: 100 }), calls, { confirm });
    expect(failed).toMatch(/exit code 3[^]*oops/);
    expect(endless).toMatch(/output limit of 100 bytes/);
    expect(endless.length).toBeLessThan(200);
    expect(await use(shell({ timeoutMs: 30 }), exec("sleep 60"), { confirm })).toEqual([
      expect.stringMatching(/timed out/),
    ]);
  });

  test("aborting ends the command's children", async () => {
    const cwd = folderWith();
    const model = calling(...exec("sleep 60 & echo $! > draft; mv draft pid; wait"));
    const run = task("Go", { model, tools: shell({ cwd }), confirm });
    while (!existsSync(join(cwd, "pid"))) await sleep(5);
    const pid = readFileSync(join(cwd, "pid"), "utf8").trim();
    // A process that has ended is listed as Z until it is reaped.
    const isAlive = () =>
      /^[^Z\s]/.test(
        execFileSync("sh", ["-c", `ps -o stat= -p ${pid} || true`])
          .toString()
          .trim(),
      );
    expect(isAlive()).toBe(true);
    run.abort();
    await expect(run).rejects.toMatchObject({ code: "aborted" });
    while (isAlive()) await sleep(5);
  });
});

describe("http", () => {
  const servers: Server[] = [];
  afterAll(() => servers.forEach((server) => server.close().closeAllConnections()));

  async function serve(listener: RequestListener) {
    const hits: string[] = [];
    const server = createServer(
      (request, response) => hits.push(request.url!) && listener(request, response),
    );
    servers.push(server);
    await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
    const { port } = server.address() as AddressInfo;
    return { hits, port, host: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}` };
  }
  const get = (url: string): Made => ["httpGet", { url }];

  test("the address rule", () => {
    const refused = `127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.0.1 100.64.0.1 224.0.0.1
      255.255.255.255 :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:10.0.0.1 ::7f00:1 64:ff9b::a00:1 2002:a00:1:: name`;
    expect(refused.split(/\s+/).filter(isPublicAddress)).toEqual([]);
    const allowed = ["8.8.8.8", "172.32.0.1", "2606:4700::1111", "::ffff:8.8.8.8", "64:ff9b::808:808"];
    expect(allowed.filter(isPublicAddress)).toEqual(allowed);
  });

  test("loopback is refused by address and by name, and so are other schemes", async () => {
    const { hits, port, url } = await serve((_, response) => response.end("inside"));
    const told = await use(http(), [url, `http://localhost:${port}`, `http://2130706433:${port}`].map(get));
    for (const result of told) expect(result).toMatch(/loopback, private or link-local/);
    expect(hits).toEqual([]);
    expect(await use(http(), [get("data:,x")])).toEqual([expect.stringMatching(/only http/)]);
    for (const entry of ["localhost", "127.0.0.1", "127.0.0.0/8", `localhost:${port}`]) {
      expect(await use(http({ allow: [entry] }), [get(`http://localhost:${port}`)])).toEqual(["inside"]);
    }
    expect(() => http({ allow: ["http://localhost/"] })).toThrow(/allow takes a list/);
  });

  test("a redirect is held to the same rule", async () => {
    const inner = await serve((_, response) => response.end("inside"));
    const outer = await serve(({ url }, response) =>
      response.writeHead(302, { location: url === "/loop" ? url : inner.url }).end(),
    );
    const told = await use(http({ allow: [outer.host] }), [get(outer.url), get(`${outer.url}/loop`)]);
    expect(told).toEqual([expect.stringMatching(/not allowed/), expect.stringMatching(/more than 5 times/)]);
    expect(inner.hits).toEqual([]);
    expect(await use(http({ allow: [outer.host, inner.host] }), [get(outer.url)])).toEqual(["inside"]);
  });

  test("an odd response is read rightly or refused, and never waited on", async () => {
    const { host, url } = await serve((request, response) => {
      response.setHeader("content-type", "text/html");
      if (request.url === "/upgrade") response.writeHead(101, { connection: "upgrade", upgrade: "x" }).end();
      else if (request.url === "/deep") response.end("<div>".repeat(400_000) + "</b>".repeat(400_000));
      else response.end(Buffer.from(`<meta charset='iso-8859-1'>${"<p><br>".repeat(1000)}café`, "latin1"));
    });
    const calls = ["/upgrade", "/deep", "/"].map((path): Made => ["httpHtml2text", { url: url + path }]);
    expect(await use(http({ allow: [host] }), calls)).toEqual(
      [/without a response/, /256 elements deep/, /café$/].map((text) => expect.stringMatching(text)),
    );
  });

  test("pages, posts, errors and limits", async () => {
    const { host, url } = await serve((request, response) => {
      if (request.method === "POST") request.pipe(response);
      else if (request.url === "/big") response.end("x".repeat(1001));
      else if (request.url === "/slow") response.write("never ends");
      else if (request.url === "/none") response.writeHead(404).end();
      else {
        response.setHeader("content-type", "text/html; charset=iso-8859-1");
        response.end(Buffer.from("<script>x()</script><p>café &amp; tea</p>", "latin1"));
      }
    });
    const told = await use(http({ allow: [host], maxBytes: 1000 }), [
      ["httpHtml2text", { url }],
      ["httpPost", { url, content: "ping" }],
      get(`${url}/big`),
      get(`${url}/none`),
    ]);
    expect(told).toEqual(
      [/^café & tea$/, /4 bytes[^]*ping/, /limit of 1000/, /404/].map((text) => expect.stringMatching(text)),
    );
    expect((await use(http({ allow: [host], timeoutMs: 50 }), [get(`${url}/slow`)]))[0]).toMatch(
      /longer than 50 ms/,
    );
  });
});
