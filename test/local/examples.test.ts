import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { runExample } from "./run-example";
import { folder } from "./toy-model";

// If a prompt has changed, record again as docs/reference/local.md says.
test("when the model does not download, the examples say so and play their recordings", async () => {
  const hub = createServer((_, response) => response.writeHead(403).end());
  await new Promise<void>((resolve) => hub.listen(0, "127.0.0.1", resolve));
  const HF_ENDPOINT = `http://127.0.0.1:${(hub.address() as AddressInfo).port}`;
  const run = (name: string) => runExample(name, { HF_ENDPOINT, HOME: folder, USERPROFILE: folder });
  const [sum, shop, order] = await Promise.all(["lucky-sum", "few-shot", "extract"].map(run)).finally(() =>
    hub.close(),
  );

  expect(sum.stderr).toMatch(/Could not download[^]*THIS IS A RECORDING of local:[^]*→ add[^]*← add 13/);
  expect(sum.stdout).toMatch(/\(a number\)/);
  expect(shop.stderr).toMatch(/RECORDING[^]*← stock 17/);
  expect(order.stdout).toMatch(/Due on a \w+day/);
});
