// The program that wrote v1/errands.recording.json, which is full of llmethod's own wording.
import { llm, task, tool, withOptions, type Model } from "llmethod";
import { files } from "llmethod/tools";

class Till {
  /** Open the drawer. */
  @tool({ confirm: true })
  open(drawer: number): void {}

  /** Count the coins. */
  @llm()
  async count(): Promise<number | null> {}
}

export async function errands(model: Model): Promise<unknown[]> {
  const coins = await withOptions(new Till(), { model, confirm: () => false }).count();
  const { result } = await task("Say that all is well.", { model, tools: files({ root: __dirname }) });
  return [coins, result];
}
