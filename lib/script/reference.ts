/** `[SUB from] TARGET [as ALIAS] [checked with X] [with ARGS]` */
export interface Reference {
  target: string;
  /** Names or patterns, parted by `|`, that select tools of the target. */
  sub?: string;
  alias?: string;
  /** The text after `with`. */
  args?: string;
}

export function readReference(text: string): Reference {
  const words = text.trim().split(" ");
  const cut = (keyword: string): string | undefined => {
    const at = words.indexOf(keyword, 1);
    return at < 0 ? undefined : words.splice(at).slice(1).join(" ").trim();
  };
  // `checked with X` invalidates a stored credential, and none is stored here.
  const checked = words.findIndex((word, at) => word === "checked" && words[at + 1] === "with");
  if (checked > 0) words.splice(checked, 3);
  const args = cut("with");
  const alias = cut("as");
  const from = words.lastIndexOf("from");
  const sub = from > 0 ? words.slice(0, from).join(" ").trim() : undefined;
  const target = words.slice(from > 0 ? from + 1 : 0).join(" ");
  return { target: target.trim(), sub, alias, args };
}

/** The `VALUE [as PARAM]` pairs of a `with` clause. `${x}` in a value is left for the caller to fill. */
export function readBindings(args: string): { value: string; parameter?: string }[] {
  const { parse } = require("shell-quote") as typeof import("shell-quote");
  const words = parse(args, (name) => `\${${name}}`).map((word) => {
    if (typeof word === "string") return word;
    if ("pattern" in word) return word.pattern;
    throw new Error(`put quotes round the value that holds "${"op" in word ? word.op : "#"}"`);
  });
  if (words.length === 1) return [{ value: words[0]! }];
  const bindings = [];
  for (let at = 0; at <= words.length; at += 4) {
    const [value, as, parameter, and = "and"] = words.slice(at, at + 4);
    if (as !== "as" || !parameter || and !== "and") {
      throw new Error('write "with VALUE as PARAMETER and …", and put quotes round a value with spaces');
    }
    bindings.push({ value: value!, parameter });
  }
  return bindings;
}

/** The name under which GPTScript shows a tool, alias or reference to a model. */
export function modelFacingName(reference: string): string {
  const { target, sub } = readReference(reference);
  const [file = "", folder = ""] = (sub ?? target).split("/").reverse();
  const name = (file === "tool.gpt" && folder.length > 2 ? folder : file)
    .replace(/\.gpt$/, "")
    .replace(/^sys\./, "");
  if (/^[A-Za-z0-9]{1,64}$/.test(name)) return name;
  const words = Buffer.from(name)
    .toString("latin1", 0, 55)
    .match(/[A-Za-z0-9]+/g) ?? ["tool"];
  return words
    .map((word) => word.toLowerCase())
    .map((word, at) => (at ? word[0]!.toUpperCase() + word.slice(1) : word))
    .join("");
}
