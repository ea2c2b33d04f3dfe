import { llm, tool, ToolError, type Media, type Run } from "llmethod";
import { startServer, type Server } from "../support/servers";

export interface Person {
  name: string;
  /** In years. */
  age?: number;
  role?: "admin" | "guest";
}

export interface Tree {
  label: string;
  children: Tree[];
}

/** You keep a shop's books. */
export class Shop {
  ran: unknown[][] = [];

  /** Add two numbers. */
  @tool()
  add(x: number, y: number): number {
    this.ran.push(["add", x, y]);
    return x + y;
  }

  /** Search the catalogue. */
  @tool()
  search(query: string, cursor?: string): string {
    this.ran.push(["search", query, cursor]);
    if (query === "") throw new ToolError("The query is empty.");
    return "found";
  }

  /** Tell the time. */
  @tool()
  now(): string {
    this.ran.push(["now"]);
    return "noon";
  }

  /** Work out a total. */
  @llm()
  total(question: string): Run<number> {}
}

export class Reader {
  /** Find the person in the text. */
  @llm()
  person(text: string): Run<Person> {}

  @llm()
  say(text: string): Run<string> {}

  @llm()
  write(text: string): AsyncIterable<string> {}

  @llm()
  async labels(text: string): Promise<Record<string, string>> {}

  @llm()
  async patch(text: string): Promise<{ price?: number | null }> {}

  @llm()
  async shape(text: string): Promise<{ kind: "dot" } | { kind: "line"; length: number }> {}

  @llm()
  async pair(text: string): Promise<[string, number]> {}

  @llm()
  async tree(text: string): Promise<Tree> {}

  @llm()
  async look(picture: Media, paper: Media): Promise<string> {}
}

/** One server for a test file, in an environment with none of the vendors' variables. */
export function useServer(): () => Server {
  let server: Server;
  beforeAll(async () => {
    server = await startServer();
  });
  beforeEach(() => {
    for (const name in process.env) if (/^(OPENAI|ANTHROPIC|LLMETHOD)_/.test(name)) delete process.env[name];
  });
  afterAll(() => server.close());
  return () => server;
}
