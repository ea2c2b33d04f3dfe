import { ToolError } from "../index";
import { minimalEnvironment, type Environment } from "../tools/shell/process";
import { commandEnvironment } from "../tools/shell";
import { argumentNamed, argumentsOf, argumentText } from "./arguments";
import { parameterNames } from "./program";
import { workspaceVariables, type ToolInvocation } from "./session";

/** Linux allows 128 KiB for one variable, with its name. */
const MAX_VARIABLE_BYTES = 130_000;

/** Variables that decide which code a shell, a loader or an interpreter runs, or where it connects. */
const RESERVED = new RegExp(
  `^(${[
    "PATH|HOME|SHELL|ENV|IFS|PS[0-4]|PROMPT_COMMAND|SHELLOPTS|BASHOPTS|GLOBIGNORE|ZDOTDIR|TMPDIR",
    "(CD|F|CLASS|LOC|NLS|MAN|GO|GCONV_|GEM_|LIBRARY_|PSMODULE)PATH|PATHEXT|COMSPEC|SYSTEMROOT",
    "EDITOR|VISUAL|PAGER|BROWSER|LESSOPEN|LESSCLOSE|HOSTALIASES|KUBECONFIG|CC|CXX|MAKEFLAGS|MAKEFILES",
    "(LD|DYLD|BASH|GIT|SSH|SSL|OPENSSL|XDG|GLIBC|MALLOC|LUA|PIP|DOTNET|GPTSCRIPT|LLMETHOD)_\\w*",
    "NODE_(OPTIONS|PATH|EXTRA_CA_CERTS|TLS_\\w+|REPL_\\w+|V8_COVERAGE|COMPILE_CACHE|REDIRECT_WARNINGS)",
    "(PYTHON|PERL|RUBY)[A-Z0-9]+|PHPRC|PHP_INI_\\w+|_?(JDK_)?JAVA_(TOOL_)?OPTIONS|JAVA_HOME|GOFLAGS|RUSTC\\w*",
    "DOCKER_(HOST|CONFIG)|(CURL|REQUESTS)_(HOME|CA_BUNDLE)|WGETRC|TAR_OPTIONS",
  ].join("|")})$`,
);
/** These are read in lower case too. */
const RESERVED_IN_ANY_CASE = /^(\w+_proxy|npm_config_\w*)$/i;

/** The variables that a command reads as `$NAME` or `${NAME}`. */
function expandedIn(text = ""): Set<string> {
  return new Set(text.match(/(?<=\$\{?)\w+/g));
}

/**
 * The variables of each declared parameter, with the argument or, if that was left out, with no value. Which
 * variable a program obeys cannot be known in full, so no more are set than the command's text shows a use for.
 */
function argumentVariables(
  { unit, purpose, granted = [] }: ToolInvocation,
  input: string,
  inherited: Environment,
): Environment {
  const args = argumentsOf(input);
  const text = unit.tool.instructions ?? "";
  const words = new Set(text.match(/\w+/g));
  const expanded = expandedIn(text);
  const isCredential = purpose === "credential";
  const callers = commandEnvironment(false);
  // A parameter may well be called `user` or `lang`.
  const ordinary = minimalEnvironment(inherited);
  const isSet = (name: string, env: Environment): boolean => Object.hasOwn(env, name) && !ordinary[name];
  // By convention, a credential tool is told which variable to fill as `env`.
  const isFree = (name: string): boolean =>
    (name === "ENV" && isCredential) || !(RESERVED.test(name) || RESERVED_IN_ANY_CASE.test(name));

  const variables = new Map<string, string | undefined>();
  for (const parameter of [...parameterNames(unit), ...granted]) {
    const value = argumentNamed(args, parameter);
    const name = parameter.trim().replace(/\W/g, "_");
    const upper = name.toUpperCase();
    const onlyAsWritten = expanded.has(name) && !words.has(upper);
    const spellings = process.platform === "win32" ? [upper] : onlyAsWritten ? [name] : [upper, name];
    // What the caller has set is not the model's to change.
    for (const spelling of spellings.filter((each) => isFree(each) && !isSet(each, callers))) {
      if (words.has(spelling) || isCredential || !isSet(spelling, inherited)) {
        if (value !== undefined) variables.set(spelling, argumentText(value));
        else if (words.has(spelling) && !granted.includes(parameter)) variables.set(spelling, undefined);
      } else if (value !== undefined) {
        throw new ToolError(
          `The parameter "${parameter}" would replace the variable ${spelling} of this process. The script must rename the parameter, or use \${${spelling}} in the command if that is meant.`,
        );
      }
    }
  }
  return Object.fromEntries(variables);
}

/** A command's variables, and the names of those that hold its arguments. */
export function environmentFor(
  invocation: ToolInvocation,
  input: string,
): { env: Environment; args: string[] } {
  const { unit, session, context = "" } = invocation;
  const inherited = commandEnvironment(!unit.source.remote);
  const args = {
    ...argumentVariables(invocation, input, inherited),
    GPTSCRIPT_INPUT: input,
    GPTSCRIPT_CONTEXT: context,
  };
  const passed = Object.entries(args).filter(([name, value = ""]) => {
    if (!value.includes("\0") && Buffer.byteLength(value) <= MAX_VARIABLE_BYTES) return true;
    // A command that reads the variable would get an empty one.
    if (unit.tool.stdin && !expandedIn(unit.tool.instructions).has(name)) return false;
    throw new ToolError(
      `${name} has a NUL or more than ${MAX_VARIABLE_BYTES} bytes, which a variable cannot hold. Send less, or read it from standard input, with "Stdin: true".`,
    );
  });
  const env = {
    ...inherited,
    ...Object.fromEntries(passed),
    ...invocation.env,
    ...workspaceVariables(session),
    GPTSCRIPT_TOOL_DIR: unit.source.folder,
  };
  return { env, args: Object.keys(args) };
}
