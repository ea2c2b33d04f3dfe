import { formatSource } from "../lib/script/format";
import { readSource } from "../lib/script/parse";
import { TextFile } from "./text-file";

export interface FmtOptions {
  write?: boolean;
  check?: boolean;
}

export async function fmt(files: string[], { write, check }: FmtOptions): Promise<void> {
  // All are read first, so that a fault in one leaves the others as they were.
  const results = files.map((file) => {
    const before = readSource(file);
    return { file, before, after: formatSource(before, file) };
  });
  for (const { file, before, after } of results) {
    if (!write && !check) process.stdout.write(after);
    else if (before.replaceAll("\r\n", "\n") === after) continue;
    else if (write && !check) {
      const saved = new TextFile(file);
      saved.rewrite(after);
      await saved.save();
    } else {
      console.error(`${file} is not formatted. Run: llmethod fmt --write ${file}`);
      process.exitCode = 1;
    }
  }
}
