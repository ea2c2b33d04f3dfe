import { membersOf } from "../../lib/decorators/members";
import { unwrap } from "../../lib/options/with-options";
import { exportsOf, isClass, loadFile } from "../load";

/**
 * The object that `Class.method` stands for: an exported instance of that class, or else a new one. The name of an
 * exported instance will do in place of its class.
 */
export async function targetOf(file: string, name: string): Promise<{ instance: object; method: string }> {
  const [, owner, method] = /^([^.]+)\.([^.]+)$/.exec(name) ?? [];
  if (!owner || !method) throw new Error(`name the method as Class.method, and not as "${name}".`);
  const exports = exportsOf(await loadFile(file));
  const values = Object.values(exports);
  const isInstance = (value: unknown): value is object => typeof value === "object" && value !== null;

  const named = exports[owner];
  const instances = [...new Set(values)]
    .filter(isInstance)
    .filter((value) => unwrap(value).instance.constructor?.name === owner);
  if (isInstance(named)) return { instance: named, method };
  if (instances.length > 1)
    throw new Error(`${file} exports several instances of ${owner}. Name one, as EXPORT.${method}.`);
  if (instances[0]) return { instance: instances[0], method };

  const Class = isClass(named) ? named : values.filter(isClass).find((each) => each.name === owner);
  if (!Class) throw new Error(`${file} exports no class named ${owner}, and no instance of one.`);
  if (membersOf(Class).has(method)) return { instance: Class, method };
  if (Class.length > 0) {
    throw new Error(
      `${owner}'s constructor takes arguments. Add to ${file}: export default new ${owner}(…);`,
    );
  }
  return { instance: new Class(), method };
}
