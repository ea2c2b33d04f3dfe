// The programs that wrote the files in v1/desk/. Changing their types or doc comments would strand those.
import { join } from "node:path";
import { Chat, FewShot, llm, task, tool, withOptions, type Model } from "llmethod";
import { evaluate } from "llmethod/script";
import { files, sandbox } from "llmethod/tools";

/** A place. */
interface Address {
  /** Its postcode. */
  code: string;
  /** The street, and the number of the house. */
  street?: string;
  town?: string;
}

interface Trip {
  /** Where it starts. */
  from: Address;
  to: Address;
}

interface Parcel {
  /** @minimum 1 in grams */
  weight: number;
  fragile: boolean /** Whether it may break. */;
  speed: /** Next day. */ "fast" | "slow";
}

/** You work in a post office. */
export class Desk {
  /** The price of a trip. */
  @tool()
  price(from: Address, to: Address): number {
    return from.code.length + to.code.length;
  }

  /**
   * Weigh a parcel.
   * @throws If there is none.
   *
   * It takes a second.
   */
  @tool()
  weigh(parcel: Parcel): number {
    throw new Error("The scales are off.");
  }

  /** The rules. */
  @tool()
  rules(): string {
    return "No liquids. ".repeat(20);
  }

  /** Plan the way back. */
  @llm({ tools: ["price"] })
  async back(trip: Trip): Promise<Trip> {}

  /**
   * Check a parcel.
   * @param item What was handed in.
   * @see price
   *
   * Be strict.
   */
  @llm({ tools: ["weigh"], canDecline: true })
  async inspect(parcel: Parcel): Promise<Parcel> {}

  /** Answer with a number. */
  @llm({ tools: ["rules"] })
  async count(question: string): Promise<number> {}
}

/** You work at night. */
class NightDesk extends Desk {}

export const trip: Trip = { from: { code: "A" }, to: { code: "B" } };
export const parcel: Parcel = { weight: 5, fragile: true, speed: "fast" };
const desk = new Desk();
const root = join(__dirname, "v1");

/** A script that asks before it runs a command, and one in which an agent takes the conversation over. */
export const errand = [{ tools: ["sys.exec"], instructions: "Run it." }];
export const reception = [
  { chat: true, agents: ["clerk"], instructions: "Route the customer." },
  { name: "clerk", chat: true, description: "Refunds.", instructions: "Help." },
];

export const programs: Record<string, (model: Model) => Promise<unknown>> = {
  "repeated-type": (model) => withOptions(desk, { model }).back(trip),

  "doc-comments": (model) => withOptions(desk, { model }).inspect(parcel),

  subclass: (model) => withOptions(new NightDesk(), { model }).count("Stamps?"),

  async chat(model) {
    const view = withOptions(desk, { model, chat: new Chat(), maxToolResultChars: 30 });
    return [await view.count("Rules?"), await view.count("Stamps?"), await view.count("Boxes?")];
  },

  async "few-shot"(model) {
    const shots = new FewShot(desk);
    shots.llmCall("back", trip);
    await shots.toolCall("price", trip.from, trip.to);
    shots.llmReturn("back", trip);
    return withOptions(desk, { model, context: shots }).back(trip);
  },

  async sandbox(model) {
    const tools = [sandbox({ tools: files({ root, readOnly: true }) })];
    return (await task("Look for notes.", { model, tools })).result;
  },

  script: (model) =>
    evaluate(
      [
        { tools: ["sys.read", "greet"], instructions: "Greet Ann." },
        { name: "greet", description: "Greets.", instructions: "Say hello." },
      ],
      { model, cwd: root, cache: false },
    ),
};
