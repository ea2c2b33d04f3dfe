import { copyOf, LiveReply, type Change, type Reply } from "./reply";
import type { Thread } from "./thread";
import { RELAY_MS } from "./writer";

/** After this many reads in a row that bring nothing, a follower looks whether the writer is still there. */
const QUIET_READS = 4;

/** A copy of a reply that another server is writing, made from the changes that it puts in the store. */
export class RemoteReply extends LiveReply {
  #count = 0;

  constructor(
    private readonly thread: Thread,
    reply: Reply,
  ) {
    super(copyOf(reply));
  }

  /** Says whether there was anything new. */
  async catchUp(): Promise<boolean> {
    const { thread, reply } = this;
    const lines = await thread.store.read(thread.keyOfReply(reply, "changes"), this.#count);
    this.#count += lines.length;
    for (const line of lines) for (const change of JSON.parse(line) as Change[]) this.apply(change);
    return lines.length > 0;
  }

  /**
   * Reads on while it has followers. If the writer's claim has lapsed, it calls `takeOver`, which says whether the
   * reply is still running. Whoever takes a reply over adds to the same log.
   */
  async follow(takeOver: () => Promise<boolean>): Promise<void> {
    const { thread, reply } = this;
    for (let quiet = 0; reply.status === "running";) {
      await new Promise((resolve) => setTimeout(resolve, RELAY_MS));
      if (this.followers.size === 0) return;
      quiet = (await this.catchUp()) ? 0 : quiet + 1;
      if (quiet < QUIET_READS) continue;
      quiet = 0;
      if ((await thread.hasWriter()) || (await takeOver())) continue;
      if (!(await this.catchUp())) this.apply({ status: "failed", code: "store" });
    }
  }
}
