// A checkpointer of your own: it saves the run after each step, so a second start carries on where the first stopped.
// The `store` option does this for you, and also lets several processes share runs.
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { llm, resume, tool, withOptions, type Middleware } from "llmethod";
import "./model";

const file = process.argv[2] ?? "checkpoint.json";

const checkpointer: Middleware = {
  name: "checkpointer",
  save(run) {
    writeFileSync(`${file}.new`, JSON.stringify(run.state));
    renameSync(`${file}.new`, file);
  },
};

class Library {
  /** Read one page of the book. */
  @tool()
  page(number: number): string {
    return number === 1 ? "The butler lied." : "The gardener did it.";
  }

  /** Read both pages of the book, and say who did it. */
  @llm()
  async solve(): Promise<string> {}
}

const library = withOptions(new Library(), { use: [checkpointer], debug: true });
const run = existsSync(file) ? resume(library, JSON.parse(readFileSync(file, "utf8"))) : library.solve();
run.then((answer) => {
  console.log(answer);
  rmSync(file);
});
