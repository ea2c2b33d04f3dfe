import fs from "node:fs";
import path from "node:path";
import { startServer, type Server } from "../support/servers";
import { cleanUp, install, node, npx, prepare, repository, root, sh } from "./workbench";

/** Each names a function in projects/runtimes/app/checks.ts, with the model's turns and what must come of them. */
const CHECKS = [
  {
    check: "toolLoop",
    turns: [{ calls: [{ name: "add", args: { x: 8, y: 5 } }] }, '{"value":14,"at":"2030-01-02T00:00:00Z"}'],
    toolResults: ["13"],
    output: { value: 14, year: 2030 },
  },
  {
    check: "chatWithApproval",
    turns: [{ calls: [{ name: "refund", args: { order: 5 } }] }, "It is refunded."],
    toolResults: ["refunded 5"],
    output: "It is refunded.",
  },
];

let server: Server;

const bin = (name: string) => path.join(root, "runtimes/node_modules/.bin", name);
const baseURL = () => `${server.origin}/v1`;
/** Runs a command that takes the check's name and the server's URL as its last arguments. */
const command =
  (name: string, ...args: string[]) =>
  (check: string) =>
    sh("runtimes", bin(name), ...args, check, baseURL());

function inWorkerd(check: string) {
  const variables = [`CHECK=${check}`, `BASE_URL=${baseURL()}`];
  const address = `--external-addr=model=${new URL(server.origin).host}`;
  return sh("runtimes", "env", ...variables, bin("workerd"), "test", "worker.capnp", address);
}

beforeAll(async () => {
  server = await startServer();
  await prepare([]);
  await install("runtimes");
});

afterAll(async () => {
  await server.close();
  cleanUp();
});

describe.each([
  {
    runtime: "Bun, with the plugin preloaded",
    run: command("bun", "--preload", "llmethod/register", "app/main.ts"),
  },
  {
    runtime: "Bun, from its own bundle",
    build: () => sh("runtimes", bin("bun"), "bundle-bun.mjs"),
    run: command("bun", "bundled/main.js"),
  },
  {
    runtime: "Deno, after llmethod build",
    build: () => npx("runtimes", "llmethod", "build"),
    run: command("deno", "run", "--allow-env", "--allow-read", "--allow-net=127.0.0.1", "out/main.js"),
  },
  {
    runtime: "workerd, without Node compatibility",
    build: () => node("runtimes", "bundle-worker.mjs"),
    run: inWorkerd,
  },
])("$runtime", ({ build, run }) => {
  beforeAll(async () => void (await build?.()));

  test.each(CHECKS)("passes the check $check", async ({ check, turns, toolResults, output }) => {
    server.play(...turns);
    expect(JSON.parse(await run(check))).toEqual(output);
    expect(server.requests.at(-1)?.results).toEqual(toolResults);
  });
});

describe("the minified bundle of the README's sample", () => {
  let bundle: { bytes: number; inputs: Record<string, { bytesInOutput: number }> };

  beforeAll(async () => {
    const readme = fs.readFileSync(path.join(repository, "README.md"), "utf8");
    fs.writeFileSync(path.join(root, "runtimes/sample.ts"), /```ts\n([^]*?)```/.exec(readme)![1]);
    bundle = JSON.parse(await node("runtimes", "bundle-sample.mjs"));
  });

  test("is under 480 KB, with the openai package", () => expect(bundle.bytes).toBeLessThan(480_000));

  test("calls its tool and gives its answer", async () => {
    const call = { name: "findOrder", args: { orderNumber: "A-1042" } };
    server.play({ calls: [call] }, '{"carrier":"DHL","day":"Thursday"}');
    const printed = await sh(
      "runtimes",
      "env",
      `OPENAI_BASE_URL=${baseURL()}`,
      process.execPath,
      "bundled/sample.js",
    );
    expect(printed).toBe("{ carrier: 'DHL', day: 'Thursday' }\n");
    expect(server.requests[1].results).toEqual(["Shipped with DHL, due on Thursday."]);
  });

  test("holds neither the embedded model, the terminal's prompts nor a compiler", () => {
    const held = Object.keys(bundle.inputs).filter((file) => bundle.inputs[file].bytesInOutput > 0);
    expect(held.filter((file) => /regexpp|cli-progress|inquirer|dist\/transformer/.test(file))).toEqual([]);
  });

  test("says why it cannot run the embedded model", async () => {
    const run = sh("runtimes", "env", "LLMETHOD_MODEL=local:a.gguf", process.execPath, "bundled/sample.js");
    await expect(run).rejects.toThrow("The embedded model needs node-llama-cpp");
  });
});
