import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Chat, FewShot, resume, withOptions } from "llmethod";
import { replay, scripted } from "llmethod/testing";
import { stored } from "../support/runs";
import { errands } from "./errands";
import { receipt, Shop, since } from "./shop";

describe("what version 1 stored opens whole", () => {
  const file = (name: string) => join(__dirname, "v1", name);
  const read = (name: string) => JSON.parse(readFileSync(file(name), "utf8"));

  test("a run paused in a sub-agent", async () => {
    const { state, pending } = read("paused.json");
    const [shop, model] = [new Shop(), scripted(["Paid.", { result: receipt }])];
    expect(await resume(shop, state, { [pending[0].id]: true }, { model })).toEqual(receipt);
    expect(shop.refunds).toEqual([5]);
  });

  test("a chat", () => {
    expect(stored(Chat.from(read("chat.json")))).toEqual(read("chat.json"));
  });

  test("a FewShot file", () => {
    expect(stored(FewShot.from(new Shop(), read("shots.json")))).toEqual(read("shots.json"));
  });

  test("a recording", async () => {
    const model = replay(file("recording.json"), { record: false });
    expect(
      await withOptions(new Shop(), { model, confirm: () => true }).settle("My mug broke.", since),
    ).toEqual(receipt);
  });

  test("a recording with a repair, failed calls, a task and built-in tools", async () => {
    expect(await errands(replay(file("errands.recording.json"), { record: false }))).toEqual([3, "well"]);
  });

  test.each(["events.jsonl", "report.json"])("%s", (name) => {
    const folder = mkdtempSync(join(tmpdir(), "llmethod-"));
    execFileSync(process.execPath, [
      join(__dirname, "../../dist/cli/main.js"),
      "trace",
      file(name),
      "-o",
      join(folder, "page.html"),
    ]);
    expect(readFileSync(join(folder, "page.html"), "utf8")).toContain("Paid 5: broken.");
    rmSync(folder, { recursive: true });
  });
});
