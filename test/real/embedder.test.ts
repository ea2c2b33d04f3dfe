import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";

// The model runs in a child process, because its WebAssembly runtime does not start in jest's sandbox.
let seen: {
  byWords: string[];
  byMeaning: string[];
  lengths: number[];
  endings: number[][];
  alone: number[];
  inBatch: number[];
  error: string;
};

beforeAll(async () => {
  const args = ["--import", "llmethod/register", join(__dirname, "embed-examples.ts")];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: join(__dirname, "../..") });
  seen = JSON.parse(stdout);
});

test("nearest finds examples by meaning where words mislead", () => {
  expect(seen.byMeaning).toEqual(["stolen", "exchange", "closing"]);
  expect(seen.byWords).not.toEqual(seen.byMeaning);
});

test("an empty text and a whole book each get a vector of length 1", () => {
  expect(seen.lengths).toEqual([expect.closeTo(1), expect.closeTo(1)]);
});

test("the end of a long text counts", () => {
  expect(seen.endings[0]).not.toEqual(seen.endings[1]);
});

test("a text's vector does not depend on the texts beside it", () => {
  expect(seen.alone).toHaveLength(384);
  expect(seen.inBatch).toEqual(seen.alone);
});

test("a folder with no model in it is refused with the files that it needs", () => {
  expect(seen.error).toMatch(/cannot load the model in no-such-folder.*tokenizer\.json/);
});
