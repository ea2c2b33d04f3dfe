import { bunPlugin, esbuildPlugin } from "./esbuild";
import { rollupPlugin, vitePlugin } from "./rollup";
import { webpackPlugin } from "./webpack";

/** A plugin for each bundler, as in `plugins: [llmethod.vite()]`. */
const llmethod = {
  vite: vitePlugin,
  rollup: rollupPlugin,
  esbuild: esbuildPlugin,
  webpack: webpackPlugin,
  bun: bunPlugin,
};

export = llmethod;
