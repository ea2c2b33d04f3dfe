import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { llm, Media } from "llmethod";
import { compare, RegressionError, score } from "llmethod/evals";
import { scripted } from "llmethod/testing";
import { failure, stored } from "../support/runs";

const folder = mkdtempSync(join(tmpdir(), "llmethod-gate-"));
afterAll(() => rmSync(folder, { recursive: true }));

const cases = Array.from({ length: 100 }, (_, at) => ({ args: [at] as [number], expected: "right" }));
const wrongOn = (isWrong: (at: number) => boolean) => (at: number) => (isWrong(at) ? "wrong" : "right");
const scoreOf = (isWrong: (at: number) => boolean, options = {}) => score(wrongOn(isWrong), cases, options);

describe("compare", () => {
  test("gives the paired difference, its interval and the cases that changed", async () => {
    const comparison = compare(await scoreOf((at) => at < 22), await scoreOf((at) => at >= 12 && at < 24));
    expect(comparison).toMatchObject({ verdict: "better", paired: 100, unpaired: 0 });
    expect(comparison.difference).toBeCloseTo(0.1);
    // Bonett and Price's interval for 12 gains and 2 losses among 100 pairs.
    expect(comparison.interval).toEqual([expect.closeTo(0.0236, 4), expect.closeTo(0.1725, 4)]);
    expect(comparison.changed).toHaveLength(14);
    expect(comparison.changed[0]).toMatchObject({
      args: [22],
      difference: -1,
      a: [{ value: "right" }],
      b: [{ value: "wrong" }],
    });
    expect(String(comparison)).toMatch(
      /better. 78.0% to 88.0%, \+10.0 points.*\nOf 100 cases, 12 rose and 2 fell/,
    );
  });

  test("pairs cases by their content, whatever was added, removed or moved", async () => {
    const answer = wrongOn((at) => at % 3 === 0);
    const comparison = compare(
      await score(answer, cases.slice(0, 90)),
      await score(answer, cases.slice(5).reverse()),
    );
    expect(comparison).toMatchObject({ difference: 0, paired: 85, unpaired: 15, changed: [] });
  });

  test("refuses reports with no case in common, and what is no report", async () => {
    const [a, b] = [await score(String, cases.slice(0, 2)), await score(String, cases.slice(2, 4))];
    expect(() => compare(a, b)).toThrow(/no case with the same arguments/);
    expect(() => compare(a, {})).toThrow(/the second report is not a score report/);
  });

  test("opens a report of the first release", () => {
    const text = readFileSync(join(__dirname, "../formats/v1/report.json"), "utf8");
    expect(compare(text, JSON.parse(text))).toMatchObject({
      difference: 0,
      verdict: "unclear",
      paired: JSON.parse(text).total,
    });
  });

  test("a metric that only one report has moves nothing", async () => {
    const right = (value: string) => value === "right";
    const before = await scoreOf(() => false, { metrics: { right } });
    const after = await scoreOf(() => false, { metrics: { right, brief: () => false } });
    expect(compare(before, after)).toMatchObject({
      accuracy: { a: 1, b: 1 },
      difference: 0,
      verdict: "unclear",
    });
  });
});

describe("baseline", () => {
  test("rejects a drop that chance does not explain, with the report", async () => {
    const baseline = join(folder, "baseline.json");
    writeFileSync(
      baseline,
      `\uFEFF${JSON.stringify(await scoreOf((at) => at < 10), null, 2).replaceAll("\n", "\r\n")}`,
    );
    expect(await scoreOf((at) => at < 13, { baseline })).toMatchObject({ passed: 87 });
    const error = await failure<RegressionError>(scoreOf((at) => at < 20, { baseline }));
    expect(error).toBeInstanceOf(RegressionError);
    expect(error.report.passed).toBe(80);
    expect(error.message).toMatch(/worse. 90.0% to 80.0%[^]*\[10\] gave "right", and now "wrong"/);
  });

  test("rarely rejects a method that has not changed, however noisy", async () => {
    let state = 7;
    const noisy = () => (state = (state * 48271) % 2147483647) % 5 === 0;
    const reports = [];
    for (let run = 0; run < 20; run++) reports.push(await scoreOf(noisy));
    const verdicts = reports.flatMap((a, at, all) =>
      all.filter((b) => b !== a).map((b) => compare(a, b).verdict),
    );
    expect(verdicts.filter((verdict) => verdict === "worse").length / verdicts.length).toBeLessThan(0.05);
  });

  test("rejects a drop in one metric that a rise in another hides", async () => {
    const metrics = {
      right: (value: string) => value === "right",
      wrong: (value: string) => value === "wrong",
    };
    const baseline = stored(await scoreOf(() => false, { metrics }));
    const { comparison } = await failure<RegressionError>(scoreOf((at) => at < 20, { metrics, baseline }));
    expect(comparison).toMatchObject({
      difference: 0,
      metrics: { right: { verdict: "worse" }, wrong: { verdict: "better" } },
    });
  });

  test("that is missing, or of other cases, is refused before any call", async () => {
    const work = jest.fn((at: number) => "right");
    await expect(score(work, cases, { baseline: join(folder, "none.json") })).rejects.toThrow(
      /baseline cannot be read/,
    );
    const baseline = await score(String, [{ args: ["x"], expected: "x" }]);
    await expect(score(work, cases, { baseline })).rejects.toThrow(/has none of these cases/);
    expect(work).not.toHaveBeenCalled();
  });
});

test("cases that differ only in their image are paired by that image", async () => {
  class Pets {
    @llm()
    async isCat(photo: Media): Promise<boolean> {}
  }
  const photos = [0, 1].map((byte) => ({
    args: [Media.fromBytes(Uint8Array.of(byte), "image/png")] as [Media],
    expected: true,
  }));
  const scoreWith = (given: typeof photos, ...results: boolean[]) =>
    score(new Pets(), "isCat", given, {
      model: scripted(results.map((result) => ({ result }))),
      concurrency: 1,
    });
  const comparison = compare(await scoreWith(photos, true, false), await scoreWith(photos.slice(1), false));
  expect(comparison).toMatchObject({ paired: 1, difference: 0 });
});
