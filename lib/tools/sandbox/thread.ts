import type { Worker } from "node:worker_threads";
import { missingPeer } from "../../internal";

export interface Limits {
  timeoutMs: number;
  memoryMb: number;
  maxOutputChars: number;
}

interface SandboxJob extends Limits {
  code: string;
  toolNames: string[];
  /** Both `args` and the answer are JSON text; the answer is `{ value }` or `{ error }`. */
  call(name: string, args: string): Promise<string>;
  signal: AbortSignal;
}

interface Execution {
  output: string;
  value?: string;
  error?: string;
}

type ThreadMessage =
  | { type: "ready" }
  | { type: "log"; text: string }
  | { type: "call"; name: string; args: string }
  | ({ type: "done" } & Omit<Execution, "output">)
  | { type: "missing"; code?: string; message: string };

/** The methods that depend on a locale. */
const LOCALISED = [
  ["Date", "toLocaleString"],
  ["Date", "toLocaleDateString"],
  ["Date", "toLocaleTimeString"],
  ["Number", "toLocaleString"],
  ["String", "localeCompare"],
];

/**
 * Runs in QuickJS before the model's code. It builds `console` and `tools` on functions of the thread, which
 * take and give only strings, and returns a function that reports how the code ends.
 */
const GUEST = `(log, call, localise, names) => {
  // JSON would write NaN and an invalid Date as null, which for an optional argument means that it is left out.
  function plain(key, v) {
    const own = this[key];
    const isInvalid = own instanceof Date ? isNaN(own) : typeof own === "number" && !isFinite(own);
    if (isInvalid || typeof own === "bigint" || own instanceof Error) return String(own);
    return v instanceof Set || v instanceof Map ? [...v] : v;
  }
  // QuickJS has no Intl, and its own methods ignore their locale and options.
  ${JSON.stringify(LOCALISED)}.forEach(([type, method], index) => {
    globalThis[type].prototype[method] = function (...args) {
      const given = args.map((arg) => arg === undefined ? [] : [arg]);
      return JSON.parse(localise(JSON.stringify([index, String(this.valueOf()), given])));
    };
  });
  const show = (v) => v instanceof Error ? v.name + ": " + v.message : typeof v === "object" ? JSON.stringify(v, plain) : String(v);
  const print = (...values) => log(values.map(show).join(" ") + "\\n");
  globalThis.console = { log: print, info: print, warn: print, error: print, debug: print };
  globalThis.tools = Object.fromEntries(JSON.parse(names).map((name) => [name, (args = {}) => {
    const answer = JSON.parse(call(name, JSON.stringify(args, plain)));
    if ("error" in answer) throw new Error(answer.error);
    return answer.value;
  }]));
  return (run, finish) => run
    .then(async ({ value }) => { value = await value; finish("value", value === undefined ? undefined : show(value)); })
    .catch((error) => finish("error", error === null ? "out of memory" : show(error)));
}`;

/** The thread's source is text, and not a file, so that it survives bundling. */
const THREAD = `
const { parentPort, workerData, receiveMessageOnPort } = require("node:worker_threads");
const { code, toolNames, memoryMb, maxOutputChars, answered, paths } = workerData;
const report = (message) => void parentPort.postMessage(message);
(async () => {
  let quickjs;
  try {
    quickjs = require(require.resolve("quickjs-emscripten", { paths }));
  } catch (error) {
    return report({ type: "missing", code: error.code, message: error.message });
  }
  // QuickJS miscounts its own heap under WebAssembly, so the limit is on the memory itself. The engine takes 16 MB.
  const wasmMemory = new WebAssembly.Memory({ initial: 256, maximum: 256 + Math.ceil(memoryMb * 16) });
  const engine = await quickjs.newQuickJSWASMModule(quickjs.newVariant(quickjs.RELEASE_SYNC, { wasmMemory }));
  const vm = engine.newContext();
  vm.runtime.setMaxStackSize(512 * 1024);
  const text = (handle) => vm.typeof(handle) === "string" ? vm.getString(handle).slice(0, maxOutputChars + 1) : undefined;
  const log = vm.newFunction("log", (line) => report({ type: "log", text: text(line) ?? "" }));
  const call = vm.newFunction("call", (name, args) => {
    report({ type: "call", name: vm.getString(name), args: vm.getString(args) });
    Atomics.wait(answered, 0, 0);
    Atomics.store(answered, 0, 0);
    return vm.newString(receiveMessageOnPort(parentPort).message);
  });
  const localise = vm.newFunction("localise", (request) => {
    const [index, text, given] = JSON.parse(vm.getString(request));
    const [type, method] = ${JSON.stringify(LOCALISED)}[index];
    const value = type === "String" ? text : type === "Date" ? new Date(Number(text)) : Number(text);
    return vm.newString(JSON.stringify(value[method](...given.map(([arg]) => arg))));
  });
  let outcome = { error: "The code waits for a promise that nothing will settle." };
  const finish = vm.newFunction("finish", (key, shown) => void (outcome = { [vm.getString(key)]: text(shown) }));
  const invoke = (f, ...args) => vm.unwrapResult(vm.callFunction(f, vm.undefined, ...args));
  const watch = invoke(vm.unwrapResult(vm.evalCode(${JSON.stringify(GUEST)})), log, call, localise, vm.newString(JSON.stringify(toolNames)));
  report({ type: "ready" });
  const TOP_LEVEL_AWAIT = 1 << 7;
  let run = vm.evalCode(code, "code.js", TOP_LEVEL_AWAIT);
  // Only code that does not parse fails here, and it may be a function's body, with a return.
  if (run.error) run = vm.evalCode("(async () => {" + code + "\\n})()", "code.js", TOP_LEVEL_AWAIT);
  invoke(watch, vm.unwrapResult(run), finish);
  // Work that the code started and did not await is finished too.
  vm.runtime.executePendingJobs();
  report({ type: "done", ...outcome });
})().catch((error) => report({ type: "done", error: error.name + ": " + error.message }));
`;

/** Runs code in QuickJS on a thread of its own, so that a busy loop stalls nothing and can be killed. */
export function execute({ call, signal, ...data }: SandboxJob): Promise<Execution> {
  const threads = require("node:worker_threads") as typeof import("node:worker_threads");
  const answered = new Int32Array(new SharedArrayBuffer(4));
  const paths = [typeof __dirname === "string" ? __dirname : process.cwd(), process.cwd()];
  const workerData = { ...data, answered, paths };
  const worker: Worker = new threads.Worker(THREAD, { eval: true, workerData, env: {}, execArgv: [] });
  let timer: NodeJS.Timeout | undefined;
  let abort = (): void => undefined;

  return new Promise<Execution>((resolve, reject) => {
    let output = "";
    let left = data.timeoutMs;
    let since = 0;
    // The clock stands still while a tool, or the person who must confirm it, is at work.
    const startClock = (): void => {
      since = performance.now();
      timer = setTimeout(
        () => resolve({ output, error: `The code ran for more than ${data.timeoutMs} ms.` }),
        left,
      );
    };
    const answer = (text: string): void => {
      if (signal.aborted) return;
      worker.postMessage(text);
      Atomics.store(answered, 0, 1);
      Atomics.notify(answered, 0);
      startClock();
    };
    abort = () => reject(signal.reason);
    signal.addEventListener("abort", abort);
    if (signal.aborted) abort();
    worker.on("error", reject).on("message", (report: ThreadMessage) => {
      if (report.type === "ready") startClock();
      else if (report.type === "missing") reject(missingPeer("quickjs-emscripten", "sandbox()", report));
      else if (report.type === "call") {
        clearTimeout(timer);
        left -= performance.now() - since;
        call(report.name, report.args).then(answer, reject);
      } else {
        if (report.type === "log") output += report.text;
        const value = report.type === "done" ? report.value : undefined;
        if (output.length + (value?.length ?? 0) > data.maxOutputChars) {
          const error = `The code gave more than ${data.maxOutputChars} characters of output.`;
          resolve({ output: output.slice(0, data.maxOutputChars), error });
        } else if (report.type === "done") resolve({ ...report, output });
      }
    });
  }).finally(() => {
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
    worker.removeAllListeners("message");
    return worker.terminate();
  });
}
