import fs from "node:fs";
import { decodeText } from "../lib/text";

/** Adds the variables of `.env` in the current folder. Those that are already set win. */
export function loadEnvFile(): void {
  // Python's virtual environments are often folders of this name.
  if (fs.statSync(".env", { throwIfNoEntry: false })?.isDirectory() ?? true) return;
  const { parse } = require("dotenv") as typeof import("dotenv");
  for (const [name, value] of Object.entries(parse(decodeText(fs.readFileSync(".env"), ".env")))) {
    process.env[name] ??= value;
  }
}
