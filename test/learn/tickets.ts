import { llm, type ModelRequest } from "llmethod";
import { scripted } from "llmethod/testing";

export type Team = "billing" | "shipping" | "account";

export class Desk {
  /** Name the team that should answer. */
  @llm()
  async team(message: string): Promise<Team> {}
}

const TOPICS: Record<Team, string[]> = {
  billing: ["invoice", "refund", "charge"],
  shipping: ["parcel", "courier", "delivery"],
  account: ["password", "login", "username"],
};
const FILLERS = ["please", "help", "my", "today", "again", "wrong"];

/** Each test draws the same messages and audits on every run. */
export function seedEachTest(): void {
  const { random } = Math;
  beforeEach(() => {
    let state = 12345;
    Math.random = () => (state = (state * 48271) % 2147483647) / 2147483647;
  });
  afterEach(() => void (Math.random = random));
}

export const pick = <T>(items: readonly T[]): T => items[Math.floor(Math.random() * items.length)];
export const TEAMS = Object.keys(TOPICS) as Team[];
export const ticket = () => `${pick(FILLERS)} ${pick(TOPICS[pick(TEAMS)])} ${pick(FILLERS)}`;
export const teamOf = (text: string) =>
  TEAMS.find((team) => TOPICS[team].some((word) => text.includes(word)))!;
export const inputOf = ({ messages, stablePrefix }: ModelRequest): string =>
  JSON.parse(messages[stablePrefix ?? 0].content).message;

export const modelOf = (answer: (text: string) => unknown = teamOf) =>
  scripted((request) => ({ result: answer(inputOf(request)) }));

/** Makes calls one after another, and gives the share whose answer was `expected`'s. */
export async function send(
  desk: Desk,
  calls: number,
  expected: (text: string) => unknown = teamOf,
  next = ticket,
) {
  let agreed = 0;
  for (let call = 0; call < calls; call++) {
    const text = next();
    agreed += Number((await desk.team(text)) === expected(text));
  }
  return agreed / calls;
}
