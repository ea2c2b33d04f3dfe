import fs from "node:fs";
import path from "node:path";
import { transformForBundler, TS_LOADER, type BundlerOptions } from "./bundler";
import { STORAGE_MODULE, withStorageListed } from "./class-transformer";
import { isTypeScript, readSource } from "../files";

/** The part of webpack's loader interface that Turbopack shares. */
interface LoaderContext {
  resourcePath: string;
  rootContext?: string;
  loaders?: { path: string }[];
  getOptions(): BundlerOptions;
  addDependency(file: string): void;
  addMissingDependency(file: string): void;
  addContextDependency(folder: string): void;
  callback(error: null, code: string, map?: object): void;
}

/** A loader for webpack and Turbopack. It runs before any other that removes types, or just after ts-loader. */
function loader(this: LoaderContext, given: string, map?: object): void {
  if (STORAGE_MODULE.test(this.resourcePath)) return this.callback(null, withStorageListed(given), map);
  // ts-loader has checked the source as it was written, and our JavaScript takes the place of its own.
  const replacing = this.loaders?.some((each) => TS_LOADER.test(each.path));
  const text = replacing ? readSource(this.resourcePath) : given;
  const output = replacing ? "module" : "bundler";
  const { tsconfig } = this.getOptions();
  const result = transformForBundler(this.resourcePath, { text, output, tsconfig }, (dependency) => {
    if (!fs.existsSync(dependency)) dependOnAbsence(this, dependency);
    else if (fs.statSync(dependency).isFile()) this.addDependency(dependency);
    else dependOnFolder(this, dependency);
  });
  this.callback(null, result?.code ?? given, result?.map ?? map);
}

/** The compiler looks for settings and packages in every folder above the project, and Turbopack refuses to watch those. */
function dependOnAbsence(context: LoaderContext, missing: string): void {
  const [outsidePackages] = missing.split(/(?<=node_modules)[\\/]/);
  const isAbove = context.rootContext?.startsWith(path.join(path.dirname(outsidePackages!), path.sep));
  if (!isAbove) context.addMissingDependency(missing);
}

/** Any source file may gain an augmentation. A bundler watches a folder at every depth, so never a package's root. */
function dependOnFolder(context: LoaderContext, folder: string): void {
  const names = fs.readdirSync(folder);
  const sources = names.filter(isTypeScript);
  const isRoot = names.some((name) => /^(?:package\.json|tsconfig\.json|node_modules)$/.test(name));
  if (isRoot) sources.forEach((name) => context.addDependency(path.join(folder, name)));
  else if (sources.length > 0) context.addContextDependency(folder);
}

export = loader;
