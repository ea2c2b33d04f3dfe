import { llm, openai, tool, withOptions } from "llmethod";
import { chatHandler } from "llmethod/server";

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

class Support {
  /** Refund an order. */
  @tool({ confirm: true })
  refund(order: number): string {
    return `refunded ${order}`;
  }

  /** Answer the customer. */
  @llm()
  async reply(message: string): Promise<string> {}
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

  async chatWithApproval(baseURL) {
    const model = openai("test-model", { baseURL, apiKey: "test-key" });
    const chat = chatHandler(new Support(), "reply", {
      session: () => ({ user: "ann", options: { model } }),
    });
    async function post(role: string, part: object): Promise<string> {
      const body = JSON.stringify({ id: "c1", messages: [{ id: "m1", role, parts: [part] }] });
      const headers = { "content-type": "application/json" };
      return (await chat(new Request("http://chat.test/", { method: "POST", headers, body }))).text();
    }
    const [, id] = /"approvalId":"(.*?)"/.exec(await post("user", { type: "text", text: "Refund 5" }))!;
    const stream = await post("assistant", { state: "approval-responded", approval: { id, approved: true } });
    return [...stream.matchAll(/"delta":"(.*?)"/g)].map(([, delta]) => delta).join("");
  },
};
