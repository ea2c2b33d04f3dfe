import path from "node:path";
import { ts } from "../compiler";
import { augmentedPackages } from "./augmenters";
import { isOwn, isOwnDetail, leanLibrary } from "./lean";
import { isUnrelatedPackage, packageNameIn, packageOf } from "./packages";
import type { Project } from "./project";
import { Snapshot } from "./snapshot";
import { type FileSummary, summarise } from "./summary";

/**
 * A `lean` program has the project's own modules, but no ambient types, no DOM, and only the packages that
 * the one before it turned out to need. The rest takes most of the time to load, and few signatures use it.
 * A `full` one has all that the analysed files can see by themselves, and a `whole` one every file of the project.
 */
export type ProgramSize = "lean" | "full" | "whole";

/** The files to analyse, and their text. */
export type Texts = ReadonlyMap<string, string>;

/** After this many programs that each lacked a file, the next has every decorated file of the project. */
const MISSES_BEFORE_ALL = 4;

const parsedFiles = new Map<string, ts.SourceFile>();

/** A program, with what is needed to tell what it depends on and whether it is out of date. */
export class Compilation {
  readonly program: ts.Program;
  readonly checker: ts.TypeChecker;
  /** A signature has read a type of a package to which another package adds. */
  mayLackPlugins = false;
  /** The project declares a part of a global that this lean program knows, and may so know only in part. */
  readonly mayLackMembers: boolean;
  /** An analysis has met an error, after which this program cannot tell whether a later file meets it too. */
  hasMetError = false;
  readonly #snapshot = new Snapshot();
  readonly #imports = new Map<string, Map<string, string>>();
  readonly #roots: string[];
  readonly #misses: number;
  readonly #packages: ReadonlySet<string>;
  readonly #leftOut = new Set<string>();
  /** The files and the packages that `noteUse` has dealt with. */
  readonly #noted = new Set<string>();
  /** The files that each set of package imports leads to. */
  readonly #packageFiles = new Map<string, string[]>();
  #shared: string[] | undefined;
  #augmented: ReadonlySet<string> | undefined;
  /** Where each import leads, by its file and specifier. Unlike `#imports`, it has those that were left out. */
  readonly #targets = new Map<string, string>();

  constructor(
    readonly project: Project,
    readonly size: ProgramSize,
    private readonly texts: Texts,
    previous: Compilation | undefined,
  ) {
    const missed = previous && !previous.#has(texts);
    this.#misses = (previous ? previous.#misses : 0) + (missed ? 1 : 0);
    this.#roots = [...new Set([...(previous ? previous.#roots : []), ...texts.keys()])];
    this.#packages = new Set(
      previous ? [...previous.#packages, ...previous.missingPackages()] : ["llmethod"],
    );
    // A lean program with packages is slow to build again, so it takes in the files that may be asked for next.
    // That costs a full program more, since it would load every package that those files import.
    const takesAll = (size === "lean" && this.#packages.size > 1) || this.#misses >= MISSES_BEFORE_ALL;
    const wanted = [...project.files].filter((file) => {
      if (size === "whole") return true;
      const { augments, global, decorated } = this.#snapshot.read("summary", file, summarise);
      return augments || (global && size === "full") || (decorated && takesAll);
    });
    const options = optionsFor(project, size);
    this.program = ts.createProgram({
      rootNames: [...new Set([...wanted, ...this.#roots])],
      options,
      projectReferences: project.references,
      host: this.#host(options),
    });
    this.checker = this.program.getTypeChecker();
    this.mayLackMembers = size === "lean" && this.#lacksMembers();
  }

  /** Whether this program has these files with this text, and every other file as it now is on disk. */
  serves(project: Project, texts: Texts, maxAgeMs: number): boolean {
    const textOf = (file: string): string | undefined => this.program.getSourceFile(file)?.text;
    return (
      project.options === this.project.options &&
      [...texts].every(([file, text]) => textOf(file) === text) &&
      [...this.texts].every(([file, text]) => texts.has(file) || this.#snapshot.readFile(file) === text) &&
      this.#snapshot.isFresh(maxAgeMs)
    );
  }

  /** Under `noCheck` the checker reports only what it met while it answered our questions. */
  errors(): ts.Diagnostic[] {
    return (this.checker as unknown as { getDiagnostics(): ts.Diagnostic[] }).getDiagnostics();
  }

  /** The imports that were left out, and then asked for. An error about one lies on its quoted specifier. */
  missingPackages(): string[] {
    return this.errors()
      .map(({ file, start = 0, length = 0 }) => file?.text.slice(start + 1, start + length - 1) ?? "")
      .filter((specifier) => this.#leftOut.has(specifier));
  }

  #lacksMembers(): boolean {
    const meaning = ts.SymbolFlags.Type | ts.SymbolFlags.Namespace;
    const merged = this.#summaries().flatMap(({ merges }) => merges);
    // A lean library lacks Uint8Array, to which packages add.
    return [...merged, "Uint8Array"].some((name) =>
      this.checker.resolveName(name, undefined, meaning, false),
    );
  }

  /** Hears of each declaration that a signature reads. An alias may stand for anything that its file imports. */
  noteUse(declaration: ts.Declaration): void {
    const isNew = (key: string): boolean => this.#noted.size < this.#noted.add(key).size;
    const { fileName, isDeclarationFile } = declaration.getSourceFile();
    const isOpaque = isDeclarationFile && ts.isTypeAliasDeclaration(declaration);
    if (isOwn(fileName) || (isOpaque && !isNew(`alias in ${fileName}`))) return;
    for (const file of isOpaque ? this.#reachedFrom([fileName]) : [fileName]) {
      if (isNew(file) && this.#isPackageFile(file)) this.#checkAugmented(packageOf(file, this.#snapshot));
    }
    const name = this.#isPackageFile(fileName) ? globalNameOf(declaration) : undefined;
    if (name) this.#checkAugmented(`global ${name}`);
  }

  /** The file that each import specifier of a file leads to. */
  importsOf(file: string): ReadonlyMap<string, string> {
    return this.#imports.get(file) ?? new Map();
  }

  targetOf(file: string, specifier: string): string | undefined {
    return this.#targets.get(`${file} ${specifier}`);
  }

  isUnrelatedPackage(file: string, mayBeLinked = false): boolean {
    return isUnrelatedPackage(file, this.#snapshot, mayBeLinked);
  }

  dependenciesOf(file: string): string[] {
    this.#shared ??= this.#reachedFrom(this.#sharedDependencies());
    const reached = new Set([file]);
    const entries = new Set<string>();
    for (const name of reached) {
      for (const imported of this.importsOf(name).values())
        (this.#isPackageFile(imported) ? entries : reached).add(imported);
    }
    // Most files of a project import the same packages, which have far more files than it has.
    const key = [...entries].sort().join("\n");
    if (!this.#packageFiles.has(key)) this.#packageFiles.set(key, this.#reachedFrom([...entries]));
    return [...reached, ...this.#packageFiles.get(key)!, ...this.#shared];
  }

  #reachedFrom(files: string[]): string[] {
    const reached = new Set(files);
    for (const name of reached) for (const imported of this.importsOf(name).values()) reached.add(imported);
    return [...reached];
  }

  /** What can change a type without being imported. */
  #sharedDependencies(): string[] {
    const ambient = this.program
      .getSourceFiles()
      .filter((file) => !this.program.isSourceFileDefaultLibrary(file) && isAmbient(file));
    const settings = this.#snapshot.paths("text").filter((file) => !this.program.getSourceFile(file));
    return [
      ...ambient.map((file) => file.fileName),
      ...settings,
      ...(this.size === "whole" ? this.project.files : []),
      ...this.#snapshot.absences().filter((file) => !isOwn(file)),
    ];
  }

  #isPackageFile(file: string): boolean {
    const source = isOwn(file) ? undefined : this.program.getSourceFile(file);
    return source !== undefined && this.program.isSourceFileFromExternalLibrary(source);
  }

  #checkAugmented(name: string | undefined): void {
    if (!name || this.size === "whole") return;
    if (!this.#augmented) this.#shared = undefined;
    this.#augmented ??= this.#findAugmented();
    this.mayLackPlugins ||= this.#augmented.has(name);
  }

  #findAugmented(): Set<string> {
    const files = new Set([...this.project.files, ...this.#roots]);
    const imports = [...files].flatMap((file) =>
      this.#snapshot.read("summary", file, summarise).imports.map((name): [string, string] => [name, file]),
    );
    const { types } = this.project.options;
    const listed = (types ?? []).map((name): [string, string] => [name, this.#roots[0]!]);
    // A full program has what these add already, unless a file imports some other part of one.
    const loaded = this.size === "full" ? (types ?? ["*"]).map((name) => (name === "*" ? "node" : name)) : [];
    const imported = new Set(imports.map(([name]) => packageNameIn(name)));
    // Our own declarations augment nothing, and lead to every optional peer.
    const skipped = new Set(["llmethod", ...loaded.filter((name) => !imported.has(name))]);
    return augmentedPackages([...imports, ...listed], skipped, this.#snapshot);
  }

  #summaries(): FileSummary[] {
    return [...this.project.files].map((file) => this.#snapshot.read("summary", file, summarise));
  }

  #has(texts: Texts): boolean {
    return [...texts.keys()].every((file) => this.program.getSourceFile(file));
  }

  /** Once any of our own files has been asked for, by its relative path, all of them come in. */
  #leavesOut(
    specifier: string,
    { isExternalLibraryImport, resolvedFileName }: ts.ResolvedModuleFull,
  ): boolean {
    const isRelative = (name: string): boolean => name.startsWith(".");
    if (!isRelative(specifier)) return Boolean(isExternalLibraryImport) && !this.#packages.has(specifier);
    return isOwnDetail(resolvedFileName) && ![...this.#packages].some(isRelative);
  }

  #host(options: ts.CompilerOptions): ts.CompilerHost {
    const { readFile, fileExists, directoryExists, realpath } = this.#snapshot;
    const base = ts.createCompilerHost(options);
    const libs = base.getDefaultLibLocation!();
    const cache = ts.createModuleResolutionCache(
      base.getCurrentDirectory(),
      base.getCanonicalFileName,
      options,
    );
    const lean = this.size === "lean";
    const host: ts.CompilerHost & { useSourceOfProjectReferenceRedirect(): boolean } = {
      ...base,
      readFile,
      fileExists,
      directoryExists,
      realpath,
      // Doc comments are read from the text, so only JavaScript files need them parsed.
      jsDocParsingMode: ts.JSDocParsingMode.ParseForTypeInfo,
      // A referenced project may be unbuilt, and its declarations may have lost their comments.
      useSourceOfProjectReferenceRedirect: () => true,
      getModuleResolutionCache: () => cache,
      getSourceFile: (file, settings) => {
        const isLib = path.posix.dirname(file) === libs;
        const format = (settings as ts.CreateSourceFileOptions).impliedNodeFormat;
        const key = isLib
          ? [file, lean].join()
          : [file, format, options.module, options.moduleDetection, options.jsx].join();
        const known = parsedFiles.get(key);
        if (known && isLib) return known;
        const text = isLib ? ts.sys.readFile(file) : (this.texts.get(file) ?? readFile(file));
        if (text === undefined) return undefined;
        if (known?.text !== text)
          parsedFiles.set(key, ts.createSourceFile(file, isLib && lean ? leanLibrary(text) : text, settings));
        return parsedFiles.get(key);
      },
      resolveModuleNameLiterals: (literals, from, redirect, _options, source) => {
        const own = redirect?.commandLine.options ?? options;
        const imports = new Map<string, string>();
        this.#imports.set(from, imports);
        return literals.map((literal) => {
          const mode = ts.getModeForUsageLocation(source, literal, own);
          const resolve = (as: ts.ResolutionMode): ts.ResolvedModuleWithFailedLookupLocations =>
            ts.resolveModuleName(literal.text, from, options, host, cache, redirect, as);
          let result = resolve(mode);
          // The loader and bundlers find `./a` and a folder's index from an ES module too, as `require` does.
          if (!result.resolvedModule && mode === ts.ModuleKind.ESNext)
            result = resolve(ts.ModuleKind.CommonJS);
          const target = result.resolvedModule;
          if (target) this.#targets.set(`${from} ${literal.text}`, target.resolvedFileName);
          if (lean && target && this.#leavesOut(literal.text, target)) {
            this.#leftOut.add(literal.text);
            return { resolvedModule: undefined };
          }
          if (target) imports.set(literal.text, target.resolvedFileName);
          return result;
        });
      },
    };
    if (lean) {
      host.resolveTypeReferenceDirectiveReferences = (names) =>
        names.map(() => ({ resolvedTypeReferenceDirective: undefined }));
    }
    return host;
  }
}

function isAmbient(file: ts.SourceFile): boolean {
  const { moduleAugmentations } = file as { moduleAugmentations?: unknown[] };
  return !ts.isExternalModule(file) || Boolean(moduleAugmentations?.length);
}

/** The global that a declaration is, or lies within: `Express` for `Express.User`. Undefined in a module. */
function globalNameOf(declaration: ts.Declaration): string | undefined {
  const outermost = ts.findAncestor(
    declaration,
    ({ parent }) =>
      parent &&
      (ts.isSourceFile(parent)
        ? !ts.isExternalModule(parent)
        : ts.isModuleBlock(parent) && Boolean(parent.parent.flags & ts.NodeFlags.GlobalAugmentation)),
  );
  return outermost && ts.getNameOfDeclaration(outermost as ts.Declaration)?.getText();
}

function optionsFor({ options }: Project, size: ProgramSize): ts.CompilerOptions {
  const hostLibs = options.lib?.filter((name) => !/^lib\.(es|decorators)/.test(name)) ?? ["lib.dom.d.ts"];
  return {
    ...options,
    target: ts.ScriptTarget.ESNext,
    lib: size === "lean" ? ["lib.es2022.d.ts"] : ["lib.esnext.d.ts", ...hostLibs],
    // Before version 6, a tsconfig without `types` meant all of them.
    types: size === "lean" ? [] : (options.types ?? ["*"]),
    noLib: false,
    libReplacement: false,
    strictNullChecks: true,
    // Otherwise the order of a union's members depends on what was analysed before.
    stableTypeOrdering: true,
    noCheck: true,
    noEmit: true,
  };
}
