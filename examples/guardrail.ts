// One middleware that keeps card numbers out of a call's input, its tools' results and its answer.
import { llm, tool, withOptions, type Middleware } from "llmethod";
import "./model";

const CARD = /\b\d{4}(?:[ -]?\d{4}){3}\b/g;

/** Masks each string by itself. In JSON text, the "n" of "\n" would hide a number that begins a line. */
function masked<T>(value: T): T {
  const mask = (_key: string, part: unknown) =>
    typeof part === "string" ? part.replace(CARD, "[card]") : part;
  return JSON.parse(JSON.stringify(value ?? null, mask));
}

const noCards: Middleware = {
  name: "no-cards",
  run: async (args, next) => masked(await next(masked(args))),
  tool: async (call, next) => masked(await next(call)),
};

/** You work at a bank. */
class Teller {
  /** The customer's newest payment. */
  @tool()
  lastPayment(): string {
    return "12 euros to Cafe Nord, with card 4111 1111 1111 1111";
  }

  /** Answer the customer. */
  @llm()
  async answer(question: string): Promise<string> {}
}

const teller = withOptions(new Teller(), { use: [noCards], debug: true });
teller.answer("What did I last pay with 4111 1111 1111 1111?").then(console.log);
