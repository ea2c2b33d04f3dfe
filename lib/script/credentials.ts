import { LlmethodError } from "../index";
import {
  callTool,
  digest,
  hide,
  messageOf,
  parseObject,
  Tool,
  ToolSet,
  userArgumentsCodec,
  type ActiveRun,
} from "../internal";
import { isSecretName } from "../tools/keys";
import type { Environment } from "../tools/shell/process";
import { argumentsOf, bind } from "./arguments";
import { approvalOf, runCommand } from "./command";
import { linksFor, unitError, type Link, type Unit } from "./program";
import { modelFacingName } from "./reference";
import { memoryOf, type Credential, type Session, type ToolInvocation } from "./session";

/** Hiding a short setting such as `REGION=us` would garble every result, but `PIN=1234` has to be hidden. */
function isSecret([name, value]: [string, string]): boolean {
  return value.length >= (isSecretName(name) || /KEY$/i.test(name) ? 3 : 6);
}

/** The variables that a tool's credentials give it, on top of those of its callers. */
export async function credentialsFor(
  run: ActiveRun,
  invocation: ToolInvocation,
  input: string,
  key = "credential",
  waiting: Unit[] = [],
): Promise<Environment> {
  const { unit, session } = invocation;
  let { env } = invocation;
  for (const [index, link] of linksFor(unit, "credentials").entries()) {
    if (waiting.includes(link.unit))
      throw unitError(unit, "credentials", "these credentials need each other.");
    let bound: string;
    try {
      bound = bind(link, input, true);
    } catch (error) {
      throw unitError(unit, "credentials", `${messageOf(error)}.`);
    }
    const provider = { session, unit: link.unit, purpose: "credential", env } as const;
    const name = JSON.stringify([link.unit.source.label, link.name, link.unit.tool.instructions, bound]);
    const known = session.credentials.get(name);
    const obtained = (async () => {
      // Tools that run together share one attempt. If that one paused or failed, this call makes its own.
      const earlier = await known?.catch(() => undefined);
      if (earlier && !earlier.ephemeral && !(Date.parse(earlier.expiresAt ?? "") <= Date.now()))
        return earlier;
      const own = await credentialsFor(run, provider, bound, `${key}-${index}`, [...waiting, unit]);
      const withEarlier = { ...own, GPTSCRIPT_EXISTING_CREDENTIAL: earlier && JSON.stringify(earlier) };
      return obtain(run, { ...provider, env: withEarlier }, link, bound, `${key}-${index}`);
    })();
    session.credentials.set(name, obtained);
    const credential = await obtained;
    hideCredential(session, credential);
    const memory = memoryOf(session.root);
    const use = { program: memory.program!, unit: session.units.indexOf(unit), input };
    if (waiting.length === 0) (memory.credentials ??= {})[digest(memory.program + name)] ??= use;
    env = { ...env, ...credential.env };
  }
  return env;
}

function hideCredential({ hidden, root }: Session, credential: Credential): void {
  const secrets = Object.entries(credential.env)
    .filter(isSecret)
    .map(([, value]) => value);
  hidden.add(secrets);
  // Any secret at all turns the cache off.
  hide(root, { texts: [...secrets, JSON.stringify(credential)] });
}

/**
 * A credential from before a pause, or from an earlier turn, may be in a file that a tool is about to read. Its value
 * is never stored, so it is obtained again in order to be hidden.
 */
export async function hideEarlierCredentials(session: Session): Promise<void> {
  const { root, units } = session;
  for (const known of session.credentials.values())
    await known.then(
      (credential) => hideCredential(session, credential),
      () => undefined,
    );
  if (session.credentials.size > 0) return;
  const { credentials = {}, program } = memoryOf(root);
  let env: Environment = {};
  for (const [name, use] of Object.entries(credentials)) {
    const unit = units[use.unit];
    if (use.program !== program || !unit) continue;
    // The same command has been approved with the same input.
    for (const index of linksFor(unit, "credentials").keys())
      root.record(`${name}-${index}`).decision ??= { accept: true };
    env = await credentialsFor(root, { session, unit, purpose: "credential", env }, use.input, name);
  }
}

/** The command's output stays in this function: the run's state and events hear only that it succeeded. */
async function obtain(
  run: ActiveRun,
  provider: ToolInvocation,
  link: Link,
  input: string,
  key: string,
): Promise<Credential> {
  let credential: Credential | undefined;
  const name = modelFacingName(link.unit.tool.name ?? link.name);
  const failed = (problem: string): LlmethodError =>
    new LlmethodError("tool", `the credential tool "${name}" ${problem}`);
  const tool = new Tool({
    name,
    ...approvalOf(provider),
    arguments: userArgumentsCodec({ type: "object" }),
    async run([args], { signal }) {
      const granted = Object.keys(args as object);
      const { stdout, failure } = await runCommand({ ...provider, granted }, JSON.stringify(args), signal);
      if (failure) throw new LlmethodError("tool", `it ${failure}. Run it by hand to see its output.`);
      credential = readCredential(stdout);
      return "The credential is held in memory.";
    },
  });
  const call = { id: key, name, arguments: JSON.stringify(argumentsOf(input)) };
  try {
    const { isError, content } = await callTool(run, new ToolSet([tool]), call, key);
    if (isError) throw failed(`did not run: ${content}`);
  } finally {
    // A resumed run has to obtain it again, though it need not ask again.
    delete run.record(key).result;
    delete run.record(key).begun;
  }
  if (!credential) throw failed('must print JSON such as {"env": {"TOKEN": "…"}}.');
  return credential;
}

function readCredential(stdout: string): Credential | undefined {
  const printed = parseObject(stdout);
  const env: unknown = printed?.env;
  const fits =
    typeof env === "object" && env && Object.values(env).every((value) => typeof value === "string");
  return fits ? (printed as unknown as Credential) : undefined;
}
