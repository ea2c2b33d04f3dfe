import path from "node:path";
import { TS_LOADER, TYPESCRIPT_FILE, type BundlerOptions } from "./bundler";
import { STORAGE_MODULE } from "./class-transformer";

interface Hook<T> {
  tap(name: string, listener: (value: T) => void): void;
}

interface WebpackCompiler {
  options: { ignoreWarnings?: ((warning: { module?: WebpackModule }) => boolean)[] };
  hooks: { normalModuleFactory: Hook<{ hooks: { afterResolve: Hook<{ createData: WebpackModule }> } }> };
}

interface WebpackModule {
  resource?: string;
  /** The last runs first. */
  loaders?: { loader: string; options?: unknown }[];
}

/** Each of these files loads an optional package, which need not be installed. */
const OPTIONAL_REQUIRE = /[\\/]dist[\\/]lib[\\/]esm-support[\\/]/;

/** Adds our loader. It runs first, or else just after ts-loader, which fails in watch mode if any runs before it. */
export function webpackPlugin(options: BundlerOptions = {}): { apply(compiler: object): void } {
  const ours = { loader: path.join(__dirname, "loader.js"), options };
  const add = ({ resource = "", loaders = [] }: WebpackModule): void => {
    if (!TYPESCRIPT_FILE.test(resource) && !STORAGE_MODULE.test(resource)) return;
    const index = loaders.findIndex(({ loader }) => TS_LOADER.test(loader));
    loaders.splice(index === -1 ? loaders.length : index, 0, ours);
  };
  return {
    apply(compiler) {
      const { options: settings, hooks } = compiler as WebpackCompiler;
      (settings.ignoreWarnings ??= []).push(({ module }) => OPTIONAL_REQUIRE.test(module?.resource ?? ""));
      hooks.normalModuleFactory.tap("llmethod", (factory) => {
        factory.hooks.afterResolve.tap("llmethod", ({ createData }) => add(createData));
      });
    },
  };
}
