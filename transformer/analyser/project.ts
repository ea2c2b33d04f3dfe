import path from "node:path";
import { ts } from "../compiler";
import { Snapshot } from "./snapshot";

/** A tsconfig as read. `options` is the same object until something that it was read from changes. */
export interface Project {
  /** Undefined when there is none; the options are then our defaults. */
  tsconfig: string | undefined;
  /** As the user wrote them, after `extends`, less any value that our compiler does not know. */
  options: ts.CompilerOptions;
  files: ReadonlySet<string>;
  references: readonly ts.ProjectReference[];
  /** This tsconfig and those that it extends. */
  configFiles: string[];
  /** The folders that hold its files or were searched for them, at every depth. */
  folders: string[];
}

// Parts of the compiler that its declarations leave out. Its version is pinned.
const internal = ts as unknown as {
  matchFiles(...args: unknown[]): string[];
  sys: { getAccessibleFileSystemEntries(folder: string): unknown };
};

const NO_PROJECT: Project = {
  tsconfig: undefined,
  options: {
    module: ts.ModuleKind.Preserve,
    moduleResolution: ts.ModuleResolutionKind.Bundler,
    jsx: ts.JsxEmit.ReactJSX,
    esModuleInterop: true,
    resolveJsonModule: true,
  },
  files: new Set(),
  references: [],
  configFiles: [],
  folders: [],
};

/** Malformed JSON, a file that cannot be read, and an `extends` that is missing or circular. */
const isFatal = ({ code }: ts.Diagnostic): boolean => code < 2000 || [5083, 6053, 18000].includes(code);

const projects = new Map<string, { project: Project; snapshot: Snapshot }>();

/** An absolute path as the compiler spells it. */
export function normalise(file: string): string {
  return path.resolve(file).replaceAll(path.sep, "/");
}

/**
 * The project of a file: the given or nearest tsconfig, or the one among its references that includes the
 * file. Its `configFiles` has every tsconfig that took part in the choice. Throws if one is unreadable.
 */
export function projectOf(file: string, tsconfig?: string, maxAgeMs = 0): Project {
  const name = normalise(file);
  const first = tsconfig ?? ts.findConfigFile(path.posix.dirname(name), ts.sys.fileExists);
  if (first === undefined) return NO_PROJECT;

  const start = readProject(normalise(first), maxAgeMs);
  let found = start;
  const candidates = new Set([start]);
  for (const project of candidates) {
    if (project.files.has(name)) {
      found = project;
      break;
    }
    for (const reference of project.references) {
      const referenced = ts.resolveProjectReferencePath(reference);
      if (ts.sys.fileExists(referenced)) candidates.add(readProject(referenced, maxAgeMs));
    }
  }
  if (found === start) return start;
  return { ...found, configFiles: [...new Set([...candidates].flatMap((project) => project.configFiles))] };
}

function readProject(tsconfig: string, maxAgeMs: number): Project {
  const known = projects.get(tsconfig);
  if (known?.snapshot.isFresh(maxAgeMs)) return known.project;

  const snapshot = new Snapshot();
  const fail = (diagnostic: ts.Diagnostic): never => {
    const cause = ts.flattenDiagnosticMessageText(diagnostic.messageText, " ");
    throw new Error(`llmethod cannot read ${diagnostic.file?.fileName ?? tsconfig}: ${cause}`);
  };
  const { useCaseSensitiveFileNames, getCurrentDirectory, realpath } = ts.sys;
  const entries = (folder: string): unknown =>
    snapshot.read("entries", folder, internal.sys.getAccessibleFileSystemEntries);
  const parsed = ts.getParsedCommandLineOfConfigFile(tsconfig, undefined, {
    useCaseSensitiveFileNames,
    getCurrentDirectory,
    readFile: snapshot.readFile,
    fileExists: snapshot.fileExists,
    readDirectory: (folder, extensions, excludes, includes, depth) =>
      internal.matchFiles(
        ...[folder, extensions, excludes, includes, useCaseSensitiveFileNames],
        ...[getCurrentDirectory(), depth, entries, realpath],
      ),
    onUnRecoverableConfigFileDiagnostic: fail,
  })!;
  ts.getConfigFileParsingDiagnostics(parsed).filter(isFatal).forEach(fail);

  const project: Project = {
    tsconfig,
    options: parsed.options,
    files: new Set(parsed.fileNames),
    references: parsed.projectReferences ?? [],
    configFiles: snapshot.paths("text"),
    folders: [...new Set([...snapshot.paths("entries"), ...parsed.fileNames.map(path.posix.dirname)])],
  };
  projects.set(tsconfig, { project, snapshot });
  return project;
}
