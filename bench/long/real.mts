// npm run long:real -- MODEL.gguf [PATTERN]: one small case of each feature on the embedded model, in a window of 1,024 tokens.
// It prints what happened, and is no measure of accuracy.
import { Chat, defineTool, llm, local, tool, withOptions, type Options, type RunEvent } from "llmethod";

const model = local(process.argv[2], { contextSize: 1_024 });
const FILLER = "The weather was mild, and nothing of note happened in the warehouse on that day. ";

class Desk {
  /** You are a friendly assistant. Answer in one short sentence. */
  @llm({ tools: [] })
  async talk(message: string): Promise<string> {}

  /** Answer the question with the tools. */
  @llm({ tools: [] })
  async ask(question: string): Promise<string> {}

  /** You answer questions about bills, in one sentence. */
  @tool({ handoff: true, description: "Hands the customer to the billing desk." })
  @llm({ tools: [] })
  async billing(): Promise<string> {}

  /** List the fees in euros that the contract names. */
  @llm({ split: "contract", tools: [] })
  async amounts(contract: string): Promise<number[]> {}
}

const desk = (options: Options) =>
  withOptions(new Desk(), { model, temperature: 0, maxTokens: 300, ...options });

const CASES: Record<string, (options: Options) => Promise<unknown>> = {
  async "a chat past the window"(options) {
    const view = desk({ ...options, chat: new Chat() });
    await view.talk("Hello. My name is Ada, and my order number is 4711.");
    for (let day = 1; day <= 6; day++) await view.talk(`Diary, day ${day}. ${FILLER.repeat(6)}`);
    return view.talk("What is my name?");
  },
  "a result that is larger than the window"(options) {
    const run = () => `${FILLER.repeat(200)}The door code is 8052. ${FILLER.repeat(50)}`;
    const tools = [defineTool({ name: "read_log", description: "Gives the log.", run })];
    return desk({ ...options, tools, toolChoice: "required", maxSteps: 4 }).ask(
      "What is the door code in the log?",
    );
  },
  "tool search among 201 tools"(options) {
    const tools = [
      ...Array.from({ length: 200 }, (_, n) => defineTool({ name: `valve_${n}`, run: () => "Opened." })),
      defineTool({
        name: "get_weather",
        description: "Gives today's weather.",
        run: () => "Hail, 3 degrees.",
      }),
    ];
    return desk({ ...options, tools, toolChoice: "required", maxSteps: 4 }).ask("How is the weather?");
  },
  "a hand-off": (options) =>
    desk({ ...options, tools: ["billing"], toolChoice: "required" }).ask(
      "I was charged twice for order 4711.",
    ),
  "a text in parts"(options) {
    const clauses = [120, 340, 560].map((euros) => `The fee is ${euros} euros.\n\n${FILLER.repeat(16)}`);
    return desk(options).amounts(clauses.join("\n\n"));
  },
};

for (const [name, run] of Object.entries(CASES)) {
  if (process.argv[3] && !new RegExp(process.argv[3]).test(name)) continue;
  console.log(`\n${name}`);
  function onEvent(event: RunEvent): void {
    if (event.type === "toolStart") console.log(`  call ${event.name} ${JSON.stringify(event.args)}`);
    if (event.type === "compact")
      console.log(`  compact ${event.tokensBefore} → ${event.tokensAfter} ${event.text ?? ""}`);
    if (event.type === "handoff") console.log(`  handoff to ${event.name}`);
    if (event.type === "runStart" && event.parentId) console.log(`  nested run of ${event.method}`);
  }
  console.log("  →", await run({ onEvent }).catch((error: Error) => `FAILED: ${error.message}`));
}
