import fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { llm, withOptions } from "llmethod";
import { replay, scripted } from "llmethod/testing";

const folder = fs.mkdtempSync(join(tmpdir(), "llmethod-rerecord-"));
afterAll(() => fs.rmSync(folder, { recursive: true }));

class Greeter {
  @llm()
  async greet(): Promise<string> {}
}

test("recording again follows a link, and keeps a private file private", async () => {
  const [file, link] = [join(folder, "real.json"), join(folder, "link.json")];
  fs.writeFileSync(file, "{}", { mode: 0o600 });
  fs.symlinkSync(file, link);
  await withOptions(new Greeter(), {
    model: replay(link, { record: true, model: scripted(["Hello."]) }),
  }).greet();
  expect([fs.lstatSync(link).isSymbolicLink(), fs.statSync(file).mode & 0o777]).toEqual([true, 0o600]);
  expect(fs.readFileSync(file, "utf8")).toContain("Hello.");
});
