import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

const repository = path.resolve(__dirname, "../../..");
const made: string[] = [];

afterAll(() => made.forEach((folder) => fs.rmSync(folder, { recursive: true })));

/** Without the DOM's types, which take a second to load. */
export const smallConfig = { compilerOptions: { lib: ["es2022"], types: [] } };

/** A throwaway project with llmethod linked in, in a folder whose name a URL must escape. */
export function project(files: Record<string, string | object>) {
  const root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "llmethod café #")));
  made.push(root);
  const at = (file: string) => path.join(root, file);
  const read = (file: string) => fs.readFileSync(at(file), "utf8");
  const write = (file: string, content: string | object) => {
    fs.mkdirSync(path.dirname(at(file)), { recursive: true });
    fs.writeFileSync(
      at(file),
      typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content),
    );
  };
  const node = (...args: string[]) => spawnSync(process.execPath, args, { cwd: root, encoding: "utf8" });

  for (const [file, content] of Object.entries(files)) write(file, content);
  fs.mkdirSync(at("node_modules"), { recursive: true });
  fs.symlinkSync(repository, at("node_modules/llmethod"), "junction");
  return {
    at,
    /** Makes one of the repository's own packages available in the project. */
    link(name: string) {
      fs.mkdirSync(path.dirname(at(`node_modules/${name}`)), { recursive: true });
      fs.symlinkSync(path.join(repository, "node_modules", name), at(`node_modules/${name}`), "junction");
    },
    read,
    write,
    node,
    llmethod: (...args: string[]) => node(path.join(repository, "dist/cli/main.js"), ...args),
  };
}
