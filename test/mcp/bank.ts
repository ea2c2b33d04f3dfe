import { human, llm, Media, tool, ToolError, type ToolContext } from "llmethod";

export interface Account {
  owner: string;
  opened: Date;
}

/** Keeps accounts. */
export class Bank {
  readonly log: string[] = [];

  /**
   * Look an account up.
   * @param owner The holder's name.
   */
  @tool({ readOnly: true })
  account(owner: string): Account {
    if (owner === "Nobody") throw new ToolError("Nobody has no account.");
    if (owner === "Crash") throw new Error("postgres://admin:hunter2@db is down");
    const row = { owner, opened: new Date(0), pin: 1234 };
    return row;
  }

  @tool()
  statement(lines: number): number[] {
    return Array.from({ length: lines }, (_, index) => index);
  }

  @tool()
  chatter(): string {
    console.log("printed by a tool");
    process.stdout.write("half a line");
    return "done";
  }

  @tool()
  cheque(): Media {
    return Media.fromUrl("https://example.com/cheque.png");
  }

  @tool()
  caller(context: ToolContext<string>): string {
    return context.inject;
  }

  @tool({ confirm: true })
  pay(to: string): void {
    this.log.push(`paid ${to}`);
  }

  @tool()
  wait({ signal }: ToolContext): Promise<void> {
    this.log.push("waiting");
    return new Promise((resolve) =>
      signal.addEventListener("abort", () => resolve(void this.log.push("aborted"))),
    );
  }

  /** Where to? */
  @tool()
  @human()
  async address(): Promise<{ town: string; post?: "slow" | "fast" }> {
    return human.body();
  }

  /** How much? */
  @tool()
  @human()
  async amount(): Promise<number> {
    return human.body();
  }

  @tool()
  @llm({ tools: ["pay"] })
  async settle(): Promise<string> {
    return llm.body();
  }
}
