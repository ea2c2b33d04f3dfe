// Prints the path of SmolLM2 as a GGUF file, and fetches it first if need be.
// Run: node --import llmethod/register examples/smollm2/fetch.ts [135M | 360M | 1.7B]
import { smolLm2, type Size } from ".";

void smolLm2((process.argv[2] ?? "360M") as Size).then(console.log);
