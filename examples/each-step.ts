// Middleware that chooses the tools and the model for each step: look first, and only then act.
import { llm, openai, tool, withOptions, type Middleware } from "llmethod";
import "./model";

// Name a cheaper OpenAI model as the command's argument, and that one takes the first step.
const cheap = process.argv[2] ? openai(process.argv[2]) : undefined;

const lookFirst: Middleware = {
  request(request, next, run) {
    if (run.step > 1) return next(request);
    const tools = request.tools.filter(({ name }) => name === "stock");
    return next({ ...request, model: cheap ?? request.model, tools, toolChoice: "required" });
  },
};

class Warehouse {
  /** Order more bolts. */
  @tool()
  order(count: number): string {
    return `Ordered ${count}.`;
  }

  /** How many bolts are in stock. */
  @tool()
  stock(): number {
    return 120;
  }

  /** See to it that there are this many bolts, and say what you did. */
  @llm()
  async restock(wanted: number): Promise<string> {}
}

withOptions(new Warehouse(), { use: [lookFirst], debug: true })
  .restock(200)
  .then(console.log);
