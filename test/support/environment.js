// Jest's Node environment, made to compile each module once for all the test files that a worker runs.
// Jest calls vm.compileFunction, which starts afresh each time, whereas a vm.Script keeps its code for every context.
const vm = require("node:vm");
const { TestEnvironment } = require("jest-environment-node");

const { compileFunction } = vm;
const scripts = new Map();
/** Each module's `import()`, which belongs to the test file that is running. */
const importers = new Map();

vm.compileFunction = (code, parameters, options) => {
  if (!options?.parsingContext || code.startsWith("#!")) return compileFunction(code, parameters, options);
  const { filename, parsingContext } = options;
  if (scripts.get(filename)?.code !== code) scripts.set(filename, compile(code, parameters, filename));
  importers.set(filename, options.importModuleDynamically);
  return scripts.get(filename).script.runInContext(parsingContext);
};

function compile(code, parameters, filename) {
  const importModuleDynamically = (...args) => importers.get(filename)(...args);
  const options = { filename, lineOffset: -1, importModuleDynamically };
  return { code, script: new vm.Script(`(function (${parameters}) {\n${code}\n})`, options) };
}

module.exports = class extends TestEnvironment {
  async setup() {
    await super.setup();
    // Jest's sandbox hides Node's dispatcher, and with it the path that requests take outside tests.
    const key = Symbol.for("undici.globalDispatcher.1");
    Object.defineProperty(this.global, key, { configurable: true, get: () => globalThis[key] });
  }

  async teardown() {
    importers.clear();
    await super.teardown();
  }
};
