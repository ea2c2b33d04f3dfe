// The class that `llmethod map` is timed with.
import { llm } from "llmethod";
import { scripted } from "llmethod/testing";

export class Labeller {
  @llm({ model: scripted(() => ({ result: "a" })) })
  async label(text: string): Promise<"a" | "b"> {}
}
