// The `openai` package's client imports every resource of OpenAI's API, which is about 200 files and most of the time
// from a process's start to its first result. Our requests go through `client.post`, which needs none of them.
import type * as Sdk from "openai/client";

type Resource = Record<PropertyKey, unknown>;
type Resources = Record<string, new (client: object) => Resource>;

/** Stands for every module under openai/resources. A resource, such as `client.files`, loads when it is first used. */
function lazyResources(load: () => Resources): object {
  const lazyClass = (name: string): unknown =>
    function (client: object) {
      let resource: Resource | undefined;
      return new Proxy({}, { get: (_, key) => (resource ??= new (load()[name]!)(client))[key] });
    };
  return new Proxy({}, { get: (_, name: string) => name === "__esModule" || lazyClass(name) });
}

/** A private instance of the client's module, so that a program's own import of `openai` is not affected. */
function loadWithLazyResources(parent: NodeJS.Module): typeof Sdk | undefined {
  const { Module, createRequire } = require("node:module") as typeof import("node:module");
  // Bundlers and jest load modules in their own way.
  if (!(parent instanceof Module)) return undefined;
  const file = createRequire(parent.filename).resolve("openai/client");
  const load = createRequire(file);
  const resources = lazyResources(() => load("./resources/index.js") as Resources);
  const client = new Module(file) as NodeJS.Module & { load?(file: string): void };
  client.require = (specifier) => (specifier.startsWith("./resources/") ? resources : load(specifier));
  client.load?.(file);
  return "OpenAI" in client.exports ? (client.exports as typeof Sdk) : undefined;
}

let sdk: typeof Sdk | undefined;

/** The client class of the installed `openai` package. */
export function loadClient(): typeof Sdk.OpenAI {
  if (typeof module === "object") sdk ??= loadWithLazyResources(module);
  return (sdk ??= require("openai/client") as typeof Sdk).OpenAI;
}
