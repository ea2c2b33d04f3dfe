// Shipped with the ES modules. It reaches Node's built-in modules in a way that no bundler follows, so that a
// bundle loads where there are none.

function find(name) {
  const { process } = globalThis;
  // `getBuiltinModule` came with Node 20.16.
  return process?.getBuiltinModule ? process.getBuiltinModule(name) : process?.mainModule?.require(name);
}

/** Stands for `require(name)`, and so throws if the runtime lacks the module. */
export function requireBuiltin(name) {
  const found = find(name);
  if (!found) throw new Error(`This part of llmethod needs ${name}, which this runtime does not provide.`);
  return found;
}

/** Stands for an `import` of the module. If the runtime lacks it, its functions throw only when they are called. */
export function importBuiltin(name) {
  return find(name) ?? new Proxy({}, { get: () => requireBuiltin.bind(null, name) });
}
