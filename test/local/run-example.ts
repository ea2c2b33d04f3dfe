import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";

type Output = Promise<{ stdout: string; stderr: string }>;

export const runExample = (name: string, env: NodeJS.ProcessEnv): Output =>
  runProgram(`examples/${name}.ts`, env);

/** Runs a program as `npm start` does, with only the model that `env` names. Resolves once it has exited by itself. */
export function runProgram(file: string, env: NodeJS.ProcessEnv): Output {
  const neutral = Object.entries(process.env).filter(
    ([key]) => !/^(LLMETHOD|OPENAI|ANTHROPIC|HF)_/.test(key),
  );
  return promisify(execFile)(process.execPath, ["--import", "llmethod/register", file], {
    cwd: join(__dirname, "../.."),
    env: { ...Object.fromEntries(neutral), FORCE_COLOR: "0", ...env },
    timeout: 280_000,
  });
}
