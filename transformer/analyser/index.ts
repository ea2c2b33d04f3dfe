import { saveCodeCache } from "../cache/code-cache";
import { readSource } from "../files";
import type { AnalyseOptions, Analysis } from "./analysis";
import { analyseSource } from "./file";
import { Compilation, type ProgramSize, type Texts } from "./program";
import { normalise, type Project, projectOf } from "./project";

export type * from "./analysis";

/** Each round adds the packages that the last one lacked, and these may need others. */
const LEAN_ROUNDS = 4;

/** How many files are analysed before a lean program is checked for errors, so that little work is thrown away. */
const BATCH_SIZE = 8;

type Kept = Partial<Record<ProgramSize, Compilation>>;

const compilations = new Map<string | undefined, Kept>();

/**
 * Finds our decorators in a file. Programs are kept between calls, and used again if the disk has not changed.
 * `maxAgeMs` is how long ago that may have been checked.
 */
export function analyse(file: string, options: AnalyseOptions = {}, maxAgeMs = 0): Analysis {
  const text = options.text ?? readSource(file);
  return analyseAll([{ file, text }], options.tsconfig, maxAgeMs)[0]!;
}

/** As `analyse`, in one program, for files that all belong to the same project. */
export function analyseAll(
  files: { file: string; text: string }[],
  tsconfig?: string,
  maxAgeMs = 0,
): Analysis[] {
  if (!files[0]) return [];
  const project = projectOf(files[0].file, tsconfig, maxAgeMs);
  const texts = new Map(files.map(({ file, text }) => [normalise(file), text]));
  const kept = compilations.get(project.tsconfig) ?? {};
  compilations.set(project.tsconfig, kept);
  const analyses = analyseWithLeast(kept, project, texts, maxAgeMs);
  saveCodeCache();
  return analyses;
}

/** Uses the smallest program that resolves all that the signatures mention, or a larger one that is already built. */
function analyseWithLeast(kept: Kept, project: Project, texts: Texts, maxAgeMs: number): Analysis[] {
  const files = [...texts.keys()];
  const current = (size: ProgramSize): Compilation | undefined =>
    kept[size]?.serves(project, texts, maxAgeMs) ? kept[size] : undefined;
  const build = (size: ProgramSize): Compilation =>
    (kept[size] = new Compilation(project, size, texts, kept[size]));
  const inWhole = (): Analysis[] => analyseIn(current("whole") ?? build("whole"), files);
  if (current("whole")) return inWhole();

  const analyses: Analysis[] = [];
  const full = current("full");
  for (let round = 0; round < LEAN_ROUNDS && !full; round++) {
    const lean = (!kept.lean?.hasMetError && current("lean")) || build("lean");
    if (lean.mayLackMembers) break;
    analyses.push(...analyseUntilError(lean, files.slice(analyses.length)));
    if (lean.mayLackPlugins) return inWhole();
    if (analyses.length === files.length) return analyses;
    if (lean.missingPackages().length === 0) break;
  }
  const compilation = full ?? build("full");
  analyses.push(...analyseIn(compilation, files.slice(analyses.length)));
  return compilation.mayLackPlugins ? inWhole() : analyses;
}

/** The analyses of the first files, up to the batch for which a lean program turns out to be too small. */
function analyseUntilError(lean: Compilation, files: string[]): Analysis[] {
  const analyses: Analysis[] = [];
  while (analyses.length < files.length && !lean.mayLackPlugins) {
    const batch = analyseIn(lean, files.slice(analyses.length, analyses.length + BATCH_SIZE));
    lean.hasMetError = lean.errors().length > 0;
    if (lean.hasMetError || batch.some(({ problems }) => problems.length > 0)) break;
    analyses.push(...batch);
  }
  return analyses;
}

function analyseIn(compilation: Compilation, files: string[]): Analysis[] {
  const { project } = compilation;
  // These are listed as well as their folders, for the build tools that watch only files.
  const declarations = [...project.files].filter((file) => /\.d\.[cm]?ts$/.test(file));
  return files.map((file) => {
    const source = compilation.program.getSourceFile(file);
    if (!source) throw new Error(`llmethod cannot analyse ${file}: it is not a TypeScript file.`);
    const analysis = analyseSource(source, compilation);
    // A lean program met no unknown name, so no ambient type could make another library's decorator ours.
    const isOurs =
      analysis.insertions.length + analysis.methods.length + analysis.problems.length > 0 ||
      compilation.size !== "lean";
    const shared = [...project.configFiles, ...(isOurs ? [...project.folders, ...declarations] : [])];
    return { ...analysis, dependencies: [...new Set([...compilation.dependenciesOf(file), ...shared])] };
  });
}
