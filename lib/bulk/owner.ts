// Tells whose rows a saved job holds, from the fields of the objects that its tools work with. `answerKey` cannot
// compare such objects whole, since a database client also has counters and sockets that differ at every start.
import { EventEmitter } from "node:events";
import { isPlainData, type Merged } from "../internal";
import { hashOf } from "./hash";

const MAX_DEPTH = 4;
const MAX_OBJECTS = 1_000;

// Both are tested on a name in the form `tenant_id`.
const NAMES_OWNER =
  /(^|_)((tenant|org|organi[sz]ation|account|customer|company|user|owner|team|workspace|project|shop|site)(_?(id|name|slug|number|code|key))?|database|db_name|namespace|schema|bucket|key_prefix)$/;
const CHANGES_BY_ITSELF =
  /(^|_)(last|next|status|state|phase|version|at|time|timestamp|date|now|started|created|expires|session|request|trace|span|run|pid|nonce|cursor|token|key|secret|password|error|log|buffer|current|correlation|tmp|temp)(_|$)|(^|_)(db|client|conn|connection|socket|pool|instance|process|worker)_(uu)?id$|^(uu)?id$/;

const words = (name: string): string => name.replace(/(?<=[a-z\d])(?=[A-Z])/g, "_").toLowerCase();

function namesOwner(name: string): boolean {
  return NAMES_OWNER.test(words(name)) && !/^_?(last|next)_/.test(words(name));
}

/** An object's own data, and what its getters that name an owner give, as for a `#tenant`. */
function fieldsOf(object: object): [string, unknown][] {
  const inherited = Object.getOwnPropertyDescriptors(Object.getPrototypeOf(object) ?? {});
  const members = Object.entries({ ...inherited, ...Object.getOwnPropertyDescriptors(object) });
  return members.flatMap(([name, { value, get }]): [string, unknown][] => {
    try {
      return [[name, get && namesOwner(name) ? get.call(object) : value]];
    } catch {
      return [];
    }
  });
}

/**
 * A hash of each field that identifies, by its path. That is any field named like an owner, such as `tenantId` or
 * `user.id`, and any other text of an injected instance unless its name suggests that it changes by itself.
 */
export function ownerOf(instance: object, { inject, tools }: Merged): Record<string, string> {
  const hashes: Record<string, string> = {};
  const waiting = Object.entries({ inject, tools, this: instance }).map(([path, value]) => ({
    path: [path],
    value,
    isInner: false,
  }));
  const seen = new Set<unknown>();
  for (const { path, value: object, isInner } of waiting) {
    if (typeof object !== "object" || !object || seen.has(object) || seen.size >= MAX_OBJECTS) continue;
    // A list inside an instance is its working data, such as a pool's connections.
    if (ArrayBuffer.isView(object) || (Array.isArray(object) && isInner)) continue;
    seen.add(object);
    const isInstance = !Array.isArray(object) && !isPlainData(object);
    const textsCount = path[0] === "inject" && !isInner && !(object instanceof EventEmitter);
    const holders = [path.at(-1), isInstance && object.constructor?.name];
    for (const [name, value] of fieldsOf(object)) {
      if (typeof value === "object") {
        if (path.length < MAX_DEPTH)
          waiting.push({ path: [...path, name], value, isInner: isInner || isInstance });
      } else if (["string", "number", "bigint"].includes(typeof value) && (isInner || isInstance)) {
        // A number that is not named as an id may be a count, such as `usage.user`.
        const mayIdentify = typeof value === "string" || /(^|_)(id|number|code)$/.test(words(name));
        const isOwner =
          mayIdentify && (namesOwner(name) || holders.some((holder) => namesOwner(`${holder}_${name}`)));
        if (isOwner || (textsCount && typeof value === "string" && !CHANGES_BY_ITSELF.test(words(name))))
          hashes[[...path, name].join(".")] = hashOf(String(value));
      }
    }
  }
  return hashes;
}
