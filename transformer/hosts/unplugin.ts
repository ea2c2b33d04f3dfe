import { bunPlugin, esbuildPlugin } from "./esbuild";
import { rollupPlugin, vitePlugin } from "./rollup";
import { webpackPlugin } from "./webpack";

// Node finds the names that an ES module may import from here by reading these assignments.
exports.vite = exports.rollup = exports.esbuild = exports.webpack = exports.bun = undefined;

/** A plugin for each bundler, as in `plugins: [llmethod.vite()]`. */
const llmethod = {
  vite: vitePlugin,
  rollup: rollupPlugin,
  esbuild: esbuildPlugin,
  webpack: webpackPlugin,
  bun: bunPlugin,
};

export = llmethod;
