// npm run long -- [rounds] [uneven] [many] [chat] [--bfcl FOLDER]: what long runs, long chats and many tools cost in tokens.
import { parseArgs } from "node:util";
import { benchChat } from "./chat.mjs";
import { benchManyRounds, benchRounds, benchUnevenRounds } from "./rounds.mjs";
import { benchTools } from "./tools.mjs";

const BENCHES = { rounds: benchRounds, uneven: benchUnevenRounds, many: benchManyRounds, chat: benchChat };

const { values, positionals } = parseArgs({ allowPositionals: true, options: { bfcl: { type: "string" } } });
const all = positionals.length === 0 && !values.bfcl;
for (const [name, bench] of Object.entries(BENCHES)) if (all || positionals.includes(name)) await bench();
if (values.bfcl) await benchTools(values.bfcl);
