import { llm, openai, tool, withOptions } from "llmethod";

/** You do arithmetic for superstitious people. */
class Calculator {
  /** Add two numbers. */
  @tool()
  add(x: number, y: number): number {
    return x + y;
  }

  /** Add x and y. If the sum is unlucky, give a nearby number. */
  @llm()
  async luckySum(x: number, y: number): Promise<{ value: number; at: Date }> {}
}

const calculatorAt = (baseURL: string) =>
  withOptions(new Calculator(), { model: openai("test-model", { baseURL, apiKey: "test-key" }) });

/**
 * What each runtime must be able to do. A check gets the URL of a model server, and returns JSON. To add one, write
 * it here, and add a row to CHECKS in runtimes.test.ts.
 */
export const checks: Record<string, (baseURL: string) => Promise<unknown>> = {
  async toolLoop(baseURL) {
    const { value, at } = await calculatorAt(baseURL).luckySum(8, 5);
    return { value, year: at.getUTCFullYear() };
  },
};
