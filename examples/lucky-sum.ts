// A job that needs judgement, taught by examples.
import { FewShot, llm, tool, withOptions } from "llmethod";
import "./model";

/** You do arithmetic for superstitious people. */
class Calculator {
  /** Add the numbers x and y. */
  @tool()
  add(x: number, y: number): number {
    return x + y;
  }

  /** Add x and y. If the sum is unlucky in western culture, give a nearby number. */
  @llm()
  async luckySum(x: number, y: number): Promise<number> {}
}

async function main(): Promise<void> {
  const calculator = new Calculator();

  // Without these examples, a small model answers 13.
  const shots = new FewShot(calculator);
  for (const { x, y, answer } of [
    { x: 6, y: 7, answer: 14 },
    { x: 20, y: 4, answer: 24 },
    { x: 9, y: 4, answer: 14 },
  ]) {
    shots.llmCall("luckySum", x, y);
    await shots.toolCall("add", x, y);
    shots.llmReturn("luckySum", answer);
  }

  const sum = await withOptions(calculator, { context: shots.messages, debug: true }).luckySum(8, 5);
  console.log(`luckySum(8, 5) = ${sum} (a ${typeof sum})`);
}

void main();
