// `RUNTIME main.ts CHECK BASE_URL`
import { checks } from "./checks.js";

declare const process: { argv: string[] };

const [name, baseURL] = process.argv.slice(2);
console.log(JSON.stringify(await checks[name](baseURL)));
