import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  fallback,
  openai,
  task,
  type ConfirmRequest,
  type Middleware,
  type Options,
  type Tool,
} from "llmethod";
import { fileStore } from "llmethod/store";
import { files, shell } from "llmethod/tools";
import OpenAI from "openai";
import { calling, type Made } from "./calling";
import { folderWith } from "./folders";

/** What the model is told by each call. */
async function use(tools: Tool[], calls: Made[], options: Options = {}) {
  const { result } = await task("Go", { model: calling(...calls), tools, maxSteps: 200, ...options });
  return result as string[];
}

/** The files for which a person was asked, who denies every call. */
async function askedFor(root: string, name: "read" | "write", filenames: string[]) {
  const asked: unknown[] = [];
  const calls = filenames.map((filename): Made => [
    name,
    name === "read" ? { filename } : { filename, content: "x" },
  ]);
  const confirm = ({ args }: ConfirmRequest) => asked.push(args.filename) < 0;
  await use(files({ root }), calls, { confirm });
  return asked;
}

const words = (text: string) => text.split(/\s+/);
const madeUpKey = `sk-${"made1up".repeat(6)}`;

describe("reading", () => {
  test("a file of credentials needs approval in any letter case, and an ordinary file does not", async () => {
    const secret =
      words(`.env a/.ENV.Local prod.env .env~ .npmrc .aws/credentials .ssh/config id_ed25519 tls/Server.KEY
      .git/config config/secrets.yml client_secret_1.json terraform.tfstate.backup token.json .m2/settings.xml .boto
      secrets/db_password.txt secrets/prod/db credentials.csv ann_accessKeys.csv secrets.txt prod.tfvars.json .dockercfg`);
    const plain = words(
      `.env.example id_rsa.pub src/credentials/index.ts src/secrets.ts secrets/README.md trade-secrets.txt env.ts .gitignore package.json`,
    );
    const root = folderWith(Object.fromEntries([...secret, ...plain].map((name) => [name, "x"])));
    expect(await askedFor(root, "read", [...secret, ...plain, "missing/.env"])).toEqual(secret);
  });

  test("a file of a fileStore needs approval, whatever its folder is called", async () => {
    const root = folderWith();
    await fileStore(join(root, "data")).append("chat", "Ann's words");
    const logs = (readdirSync(root, { recursive: true }) as string[]).filter((name) =>
      name.endsWith(".jsonl"),
    );
    expect(await askedFor(root, "read", logs)).toEqual([logs[0]]);
  });

  test("a link to or from a file of credentials needs approval", async () => {
    const root = folderWith({ ".npmrc": "x", "config/live": "x", "config/other": "x" });
    symlinkSync(".npmrc", join(root, "notes.txt"));
    symlinkSync("config/live", join(root, ".env"));
    const linked = ["notes.txt", ".env", "config/live", "config/../.npmrc"];
    expect(await askedFor(root, "read", [...linked, "config/other"])).toEqual(linked);
  });

  test("a file of any name needs approval if it holds a key, and is then given whole", async () => {
    const root = folderWith({
      "a.json": madeUpKey,
      "b.md": "Use sk-put-your-very-own-key-right-here-please",
    });
    expect(await askedFor(root, "read", ["a.json", "b.md"])).toEqual(["a.json"]);
    expect(await use(files({ root }), [["read", { filename: "a.json" }]], { confirm: () => true })).toEqual([
      madeUpKey,
    ]);
  });

  test("a key needs approval however far into a file it is, and however small the part", async () => {
    const root = folderWith({ log: `${"a line\n".repeat(50_000)}${madeUpKey}` });
    const parts = [{}, { offset: -20, length: 5 }, { length: 6 }];
    const calls = parts.map((part): Made => ["read", { filename: "log", ...part }]);
    const denied = expect.stringMatching(/denied/);
    expect(await use(files({ root }), calls, { confirm: () => false })).toEqual([denied, denied, "a line"]);
  });

  test("the parts of one line that is over the limit add up to its text", async () => {
    const line = "aé€😀\uFEFFz".repeat(5);
    const root = folderWith({ a: `\uFEFF${line}` });
    const parts = Array.from({ length: 9 }, (_, n): Made => [
      "read",
      { filename: "a", offset: n * 8, length: 8 },
    ]);
    const [whole, tail, beyond, ...told] = await use(files({ root, maxBytes: 20 }), [
      ["read", { filename: "a" }],
      ["read", { filename: "a", offset: -1 }],
      ["read", { filename: "a", offset: 74 }],
      ...parts,
      ["read", { filename: "a", offset: 72 }],
    ]);
    expect(whole).toMatch(/73 bytes.*in parts, with "offset" and "length"/);
    expect([tail, beyond]).toEqual(["z", "a has only 73 bytes."]);
    expect(told.join("")).toBe(line);
  });
});

describe("writing", () => {
  test("a new file that other programs execute needs approval, and an ordinary one does not", async () => {
    const executed =
      words(`.husky/pre-commit .GitHub/workflows/a.yml .vscode/tasks.json .bashrc .envrc a/Package.JSON
      package.json. hooks/pre-push node_modules/x/index.js Makefile tests/conftest.py vite.config.ts AGENTS.md git.cmd
      yarn.lock jest.config.json netlify.toml pytest.ini app.csproj venv/bin/activate`);
    const plain = words(
      "src/index.ts notes/a.md run.sh .gitignore a/.gitkeep .env.example data.json head/a.txt",
    );
    const root = join(folderWith({ ".projects/one/a": "" }), ".projects/one");
    expect(await askedFor(root, "write", [...executed, ...plain])).toEqual(executed);
    expect(executed.filter((name) => existsSync(join(root, name)))).toEqual([]);
  });

  test("a link to or from a folder of hooks needs approval", async () => {
    const root = folderWith({ ".github/a": "", "hooks/a": "" });
    symlinkSync(".github", join(root, "docs"));
    symlinkSync("hooks", join(root, ".husky"));
    const linked = ["docs/b", ".husky/b", "hooks/b"];
    expect(await askedFor(root, "write", linked)).toEqual(linked);
  });

  test("a file keeps its byte order mark", async () => {
    const root = folderWith({ a: "\uFEFFold" });
    await use(files({ root }), [["write", { filename: "a", content: "new" }]], { confirm: () => true });
    expect(readFileSync(join(root, "a"), "utf8")).toBe("\uFEFFnew");
  });

  test("append reads a file again only after something else has changed it", async () => {
    const root = folderWith({ log: "a line\n".repeat(300_000) });
    const append: Made = ["append", { filename: "log", content: "x" }];
    const add = () => use(files({ root }), [append], { confirm: () => true });
    const bytesRead = () =>
      process.platform === "linux" ? Number(/\d+/.exec(readFileSync("/proc/self/io", "utf8"))) : 0;
    await add();
    const before = bytesRead();
    await add();
    expect(bytesRead() - before).toBeLessThan(1_000_000);
    writeFileSync(join(root, "log"), "café", "latin1");
    expect(await add()).toEqual([expect.stringMatching(/not UTF-8/)]);
  });

  test("one approval does not cover a second write to an executed file", async () => {
    const root = folderWith();
    const answers = [true, false];
    const calls = ["write", "append"].map((name): Made => [name, { filename: "Makefile", content: name }]);
    await use(files({ root }), calls, { confirm: () => answers.shift()! });
    expect(readFileSync(join(root, "Makefile"), "utf8")).toBe("write");
  });

  test.each([
    { encoding: "Latin-1", bytes: Buffer.from("café", "latin1") },
    { encoding: "UTF-16", bytes: Buffer.from("cafe", "utf16le") },
  ])("append leaves a file in $encoding as it is", async ({ bytes }) => {
    const root = folderWith({ a: bytes });
    const told = await use(files({ root }), [["append", { filename: "a", content: "é" }]], {
      confirm: () => true,
    });
    expect(told).toEqual([expect.stringMatching(/not UTF-8/)]);
    expect(readFileSync(join(root, "a"))).toEqual(bytes);
  });
});

describe("find", () => {
  const long = "a".repeat(60);
  const names = ["a.md", "b1.ts", "(x){y}.txt", "src/c.ts", "src/deep/d.js", long];

  test.each([
    { pattern: "*.{ts,js}", found: "b1.ts src/c.ts src/deep/d.js" },
    { pattern: "**/*.ts", found: "b1.ts src/c.ts" },
    { pattern: "./src/*.?s", found: "src/c.ts" },
    { pattern: "src/**", found: "src/c.ts src/deep src/deep/d.js" },
    { pattern: "[a-c][!.].*", found: "b1.ts" },
    { pattern: "(x){y}*", found: "(x){y}.txt" },
    { pattern: "!*.*", found: `${long} src src/deep` },
    // A matcher that backtracks would never finish these two.
    { pattern: `${"{?,??}".repeat(50)}!`, found: "No files match." },
    { pattern: `${"*a".repeat(30)}b`, found: "No files match." },
  ])("$pattern gives $found", async ({ pattern, found }) => {
    const root = folderWith(Object.fromEntries(names.map((name) => [name, ""])));
    const [told] = await use(files({ root }), [["find", { pattern }]]);
    expect(told.replaceAll("\n", " ")).toBe(found);
  });
});

describe("a command's output", () => {
  const env = {
    MISTRAL_API_KEY: "made-up-12345",
    DB: "postgres://app:made-up-678@db/x",
    SORT_KEY: "created_at",
  };
  const exec = async (command: string, settings = {}) =>
    (await use(shell({ env, ...settings }), [["exec", { command }]], { confirm: () => true }))[0];

  test("shows no secret of the environment, and no key of a known shape", async () => {
    expect(await exec(`echo $MISTRAL_API_KEY $DB $SORT_KEY ${madeUpKey}`)).toBe(
      "[hidden] postgres://app:[hidden]@db/x created_at [hidden]\n",
    );
  });

  test("shows no key when the command fails, or is cut off in the middle of one", async () => {
    expect(await exec("echo $MISTRAL_API_KEY >&2; exit 1")).toMatch(/exit code 1[^]*\[hidden\]/);
    expect(await exec("echo key $MISTRAL_API_KEY", { maxBytes: 15 })).toMatch(/output:\nkey $/);
  });

  const line = `KEY=${"a/b+c ".repeat(20)}`;
  const bytes = (prefix = "") => Buffer.from(prefix + line);
  const wrapped = (text: string, width: number) => text.match(new RegExp(`.{1,${width}}`, "g"))!;
  test.each([
    ...["", "a", "ab"].map((prefix) => ({
      form: `base64 after ${prefix.length} bytes`,
      text: bytes(prefix).toString("base64"),
    })),
    { form: "wrapped base64", text: wrapped(bytes().toString("base64"), 76).join("\n") },
    { form: "base64 for URLs", text: bytes().toString("base64url") },
    { form: "wrapped hex", text: wrapped(bytes().toString("hex").toUpperCase(), 60).join("\n") },
    { form: "spaced hex", text: wrapped(bytes().toString("hex"), 2).join(" ") },
    {
      form: "a hex dump",
      text: wrapped(line, 16)
        .map((part, n) => `000000${n}0: ${wrapped(Buffer.from(part).toString("hex"), 4).join(" ")}  ${part}`)
        .join("\n"),
    },
    { form: "URL encoding", text: encodeURIComponent(line) },
    { form: "base64, known only by its shape", text: Buffer.from(`user:${madeUpKey}`).toString("base64") },
  ])("shows no key in $form", async ({ text }) => {
    const settings = { env: { MY_TOKEN: line.slice(4), TEXT: text } };
    expect(await exec('printf "start\\n%s\\nstop" "$TEXT"', settings)).toBe("start\n[hidden]\nstop");
  });

  test("keeps encoded text that holds no key", async () => {
    const text = `${bytes().toString("base64")} ${bytes().toString("hex")} a%20b%zz%E9`;
    expect(await exec(`printf %s '${text}'`)).toBe(text);
  });

  test("can be one word of many megabytes, which begins like a key", async () => {
    const command = "printf sk-1; head -c 9000000 /dev/zero | tr '\\0' z";
    const tools = shell({ maxBytes: 10_000_000 });
    const [told] = await use(tools, [["exec", { command }]], { confirm: () => true });
    expect(told).toMatch(/^\[hidden\]z{1000}/);
  });

  test("hides a password that is a plain word only where it is assigned", async () => {
    const settings = { env: { PGPASSWORD: "postgres" } };
    expect(await exec("env | grep PGPASS; echo postgres", settings)).toBe("PGPASSWORD=[hidden]\npostgres\n");
  });

  test("says so if it is not UTF-8", async () => {
    expect(await exec("printf 'caf\\351'")).toMatch(/^caf\uFFFD\n\[Some bytes could not be read/);
  });
});

describe("a key that a model was made with", () => {
  const [key, baseURL] = ["3f9a1c0d-e4b7", "http://127.0.0.1:1/v1"];

  test.each([
    { place: "apiKey", model: openai("m", { baseURL, apiKey: key }) },
    {
      place: "headers",
      model: openai("m", { headers: { authorization: `Bearer ${key}`, "x-title": "Bookshop-2" } }),
    },
    { place: "a client", model: openai("m", { client: new OpenAI({ baseURL, apiKey: key }) }) },
    {
      place: "a fallback",
      model: fallback(openai("m", { apiKey: "lm-studio" }), openai("m", { apiKey: key })),
    },
  ])("in $place is kept from read and exec", async ({ model }) => {
    const root = folderWith({ a: `${key} Bookshop-2 lm-studio` });
    const standIn = calling(["read", { filename: "a" }], ["exec", { command: "cat a" }]);
    const answering: Middleware = { request: (request, next) => next({ ...request, model: standIn }) };
    const options: Options = { model, use: [answering], confirm: ({ args }) => "command" in args };
    expect(await use([...files({ root }), shell({ cwd: root })].flat(), [], options)).toEqual([
      expect.stringMatching(/denied/),
      "[hidden] Bookshop-2 lm-studio",
    ]);
  });
});
