import { LlmethodError, type Options } from "../index";
import {
  computed,
  configured,
  contextFor,
  inputMessage,
  mergeOptions,
  OPTIONS,
  optionsOf,
  resultOf,
  storedValue,
  type ActiveRun,
  type Invocation,
  type Layer,
  type Merged,
} from "../internal";

/** A FewShot is code, so it chooses its messages here. They depend on how the result goes on the wire. */
async function examples(
  run: ActiveRun,
  call: Invocation,
  context: Options["context"],
): Promise<Options["context"]> {
  const { declaration, args, encoded } = call;
  const result = resultOf(declaration, await computed(run, call, optionsOf(run).returns));
  return contextFor(run, context, { name: declaration.name, args, input: inputMessage(encoded), result });
}

/** The options of a call that a worker must be sent. Any that would be lost on the way is refused. */
export async function optionsToSend(
  run: ActiveRun,
  call: Invocation,
  layers: readonly Layer[],
): Promise<Merged> {
  const asked = mergeOptions(layers);
  const general = mergeOptions(configured());
  const declared = mergeOptions([call.declaration.llm ?? {}]);
  // Hooks that the run would inherit from a run round it are the caller's too.
  const use = run.setup.chain.flatMap(({ middleware, user }) => (user ? middleware : []));
  const { timeoutMs } = mergeOptions([general, declared, asked]);
  const sent: Record<string, unknown> = {};
  for (const [key, value] of Object.entries({ ...optionsOf(run), use, timeoutMs }) as [
    keyof Options,
    unknown,
  ][]) {
    const { remote, merge, ofProcess } = OPTIONS[key];
    if (remote === "stays" || value === undefined) continue;
    const onWorker = [declared[key], ofProcess && general[key]];
    let toSend: unknown = value;
    if (merge && Array.isArray(value)) {
      toSend = value.filter((entry) => !onWorker.flat().includes(entry));
      if ((toSend as unknown[]).length === 0) continue;
    } else if (onWorker.includes(value) && key !== "chat" && !(key in asked && remote?.sends(value)))
      continue;
    if (!remote?.sends(toSend)) {
      const workers = "on the workers, with withOptions or configure";
      const fix = remote?.instead ? `${remote.instead}, or set it ${workers}` : `Set it ${workers}`;
      throw new LlmethodError("setup", `the option "${key}" cannot travel to a worker. ${fix}.`);
    }
    sent[key] = storedValue(toSend);
  }
  const options = sent as Merged;
  if (options.context) options.context = await examples(run, call, options.context);
  return options;
}
