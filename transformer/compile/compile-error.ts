import path from "node:path";
import type { Problem } from "../analyser/analysis";

/** A fault in the user's source. It has no stack, which would only show our own code. */
export class CompileError extends Error {
  override name = "CompileError";
  /** The files in which an edit could fix the error, for build tools that watch. */
  declare readonly dependencies: string[];

  constructor(problems: Pick<Problem, "file" | "line" | "message">[], dependencies: string[] = []) {
    super(
      problems.map(({ file, line, message }) => `${path.relative("", file)}:${line} ${message}`).join("\n"),
    );
    this.stack = `${this.name}: ${this.message}`;
    Object.defineProperty(this, "dependencies", { value: dependencies });
  }
}
