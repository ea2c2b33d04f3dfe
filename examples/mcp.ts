// Serves a class's tools over MCP, then lets a model use that server as it would anyone else's.
import { llm, tool, withOptions } from "llmethod";
import { connect, serve } from "llmethod/mcp";
import "./model";

class Warehouse {
  /** How many of an item are in stock. */
  @tool({ readOnly: true })
  stock(item: "bolts" | "nuts"): number {
    return { bolts: 120, nuts: 45 }[item];
  }
}

class Buyer {
  /** Look up how many of the item are in stock. */
  @llm({ debug: true })
  async count(item: string): Promise<number> {}
}

async function main(): Promise<void> {
  const server = await serve(new Warehouse(), { port: 0 });
  const warehouse = await connect(server.url!);
  try {
    console.log("Nuts in stock:", await withOptions(new Buyer(), { tools: [warehouse] }).count("nuts"));
  } finally {
    await warehouse.close();
    await server.close();
  }
}

void main();
