import { saveCodeCache } from "../cache/code-cache";
import { readSource } from "../files";
import type { AnalyseOptions, Analysis } from "./analysis";
import { analyseSource } from "./file";
import { Compilation, type ProgramSize, type Texts } from "./program";
import { normalise, type Project, projectOf } from "./project";

export type * from "./analysis";

/** Each round adds the packages that the last one lacked, and these may need others. */
const LEAN_ROUNDS = 3;

type Kept = Partial<Record<ProgramSize, Compilation>>;

const compilations = new Map<string | undefined, Kept>();

/** Finds our decorators in a file. Programs are kept between calls, and checked against the disk on each. */
export function analyse(file: string, options: AnalyseOptions = {}): Analysis {
  const text = options.text ?? readSource(file);
  return analyseAll([{ file, text }], options.tsconfig)[0]!;
}

/** As `analyse`, in one program, for files that all belong to the same project. */
export function analyseAll(files: { file: string; text: string }[], tsconfig?: string): Analysis[] {
  if (!files[0]) return [];
  const project = projectOf(files[0].file, tsconfig);
  const texts = new Map(files.map(({ file, text }) => [normalise(file), text]));
  const kept = compilations.get(project.tsconfig) ?? {};
  compilations.set(project.tsconfig, kept);
  let analyses = analyseWithLeast(kept, project, texts);
  if (kept.lean?.mayLackPlugins || kept.full?.mayLackPlugins) {
    if (!kept.whole?.serves(project, texts))
      kept.whole = new Compilation(project, "whole", texts, kept.whole);
    analyses = analyseIn(kept.whole, project, texts);
  }
  saveCodeCache();
  return analyses;
}

/** Uses the smallest program that resolves all that the signatures mention. */
function analyseWithLeast(kept: Kept, project: Project, texts: Texts): Analysis[] {
  if (kept.full?.serves(project, texts)) return analyseIn(kept.full, project, texts);
  for (let round = 0; round < LEAN_ROUNDS; round++) {
    // A program that has met an error cannot tell whether a later file meets it too.
    if (!kept.lean?.serves(project, texts) || kept.lean.errors().length > 0) {
      kept.lean = new Compilation(project, "lean", texts, kept.lean);
    }
    if (kept.lean.mayLackMembers()) break;
    const analyses = analyseIn(kept.lean, project, texts);
    if (kept.lean.errors().length === 0 && analyses.every(({ problems }) => problems.length === 0))
      return analyses;
    if (kept.lean.missingPackages().length === 0) break;
  }
  kept.full = new Compilation(project, "full", texts, kept.full);
  return analyseIn(kept.full, project, texts);
}

function analyseIn(compilation: Compilation, project: Project, texts: Texts): Analysis[] {
  // Named as well as their folders, for the hosts that watch only files.
  const declarations = [...project.files].filter((file) => /\.d\.[cm]?ts$/.test(file));
  return [...texts.keys()].map((file) => {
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
