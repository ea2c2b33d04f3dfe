import { existsSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { runExample } from "./run-example";
import { folder, toyCheckpoint } from "./toy-model";

/** Runs examples with no key, beside a hub that has only these files of SmolLM2. */
async function beside(files: Record<string, Buffer | string>, names: string[]) {
  const hub = createServer(({ url = "" }, response) => {
    const file = url.includes("SmolLM2") && files[url.split("/").at(-1)!];
    response.writeHead(file ? 200 : 403).end(file || "");
  });
  await new Promise<void>((resolve) => hub.listen(0, "127.0.0.1", resolve));
  const HF_ENDPOINT = `http://127.0.0.1:${(hub.address() as AddressInfo).port}`;
  const home = join(folder, `home-${readdirSync(folder).length}`);
  const env = { HF_ENDPOINT, HOME: home, USERPROFILE: home, XDG_CACHE_HOME: home };
  const runs = names.map((name) => runExample(name, env).catch((error) => error));
  const outputs = await Promise.all(runs).finally(() => hub.close());
  const models = join(home, "llmethod", "models");
  return { outputs, kept: existsSync(models) ? readdirSync(models) : [] };
}

test("when the hub refuses the default model, an example converts SmolLM2 and runs it", async () => {
  const { outputs, kept } = await beside(toyCheckpoint(), ["support"]);
  expect(outputs[0].stderr).toMatch(/Could not download[^]*Downloading and converting[^]*Running /);
  expect(outputs[0].stderr).not.toContain("RECORDING");
  expect(outputs[0].stdout).toBe("{ carrier: 'UPS', day: '' }\n");
  expect(kept).toEqual(["SmolLM2-360M-Instruct-Q8_0.gguf"]);
});

// If an example has changed, record again as docs/reference/local.md says.
test("when no model downloads whole, the examples say so and play their recordings", async () => {
  const files = toyCheckpoint();
  const cut = { ...files, "model.safetensors": files["model.safetensors"].subarray(0, -1) };
  const { outputs, kept } = await beside(cut, ["support", "lucky-sum", "few-shot", "extract"]);
  const [support, sum, shop, order] = outputs;
  expect(support.stderr).toMatch(
    /ends before its last tensor[^]*THIS IS A RECORDING of local:[^]*← findOrder/,
  );
  expect(support.stdout).toBe("{ carrier: 'DHL', day: 'Thursday' }\n");
  expect(sum.stdout).toBe("luckySum(8, 5) = 14 (a number)\n");
  expect(shop.stderr).toMatch(/RECORDING[^]*← stock 17/);
  expect(order.stdout).toMatch(/Due on a Monday/);
  expect(kept).toEqual([]);
});
