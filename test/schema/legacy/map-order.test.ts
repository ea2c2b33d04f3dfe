import { Exclude } from "class-transformer";
import { llm, resume, withOptions, type Run } from "llmethod";
import { map } from "llmethod/bulk";
import { readRun } from "llmethod/client";
import { memoryStore } from "llmethod/store";
import { replying } from "../ask";

class Results {
  pages!: Map<string, number>[];
  @Exclude({ toPlainOnly: true })
  internal!: Map<string, number>;
}

class Search {
  @llm()
  search(query: string): Run<Results> {}
}

const REPLY = '{"pages":[{"3":1,"4":0},{"907":9,"a":5,"12":1}],"internal":{"7771":1,"6661":0}}';
const KEYS = [
  ["3", "4"],
  ["907", "a", "12"],
];
const keysOf = ({ pages }: Results) => pages.map((page) => [...page.keys()]);

describe("a Map whose keys are integers keeps its order", () => {
  test("in the result of a saved run", async () => {
    const view = withOptions(replying(new Search(), REPLY), { store: memoryStore() });
    const run = view.search("tea");
    await run;
    expect(keysOf(await resume(view, run.id))).toEqual(KEYS);
  });

  test("in a saved row of map", async () => {
    const view = replying(new Search(), REPLY);
    const options = { store: memoryStore(), id: "job" };
    const starts = [];
    for (let start = 0; start < 2; start++)
      for await (const row of map(view, "search", [["tea"]], options)) starts.push(keysOf(row.value));
    expect(starts).toEqual([KEYS, KEYS]);
  });

  test("in a browser, which learns no key of an excluded Map", async () => {
    const response = replying(new Search(), REPLY).search("tea").toResponse();
    const text = await response.clone().text();
    expect(keysOf(await readRun(response))).toEqual(KEYS);
    expect(text).not.toContain("7771");
  });
});
