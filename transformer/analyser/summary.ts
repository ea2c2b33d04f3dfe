import { ts } from "../compiler";
import {
  augmentsModules,
  declaresGlobals,
  mergingNames,
  mightHaveDecorators,
  packagesImported,
} from "./precheck";

/** Why a file that nothing imports may still belong in a program. */
export interface FileSummary {
  augments: boolean;
  global: boolean;
  /** The globals that it declares, and that would merge with another of the same name. */
  merges: string[];
  /** The packages that it imports. */
  imports: string[];
  decorated: boolean;
}

export function summarise(file: string): FileSummary {
  const text = ts.sys.readFile(file) ?? "";
  // The words may stand in a string or a comment, so the few files that have them are parsed.
  const mayAdd = /\.[cm]?tsx?$/.test(file) && (augmentsModules(text) || declaresGlobals(text));
  const source = mayAdd ? ts.createSourceFile(file, text, ts.ScriptTarget.Latest) : undefined;
  const blocks = source?.statements.filter(ts.isModuleDeclaration) ?? [];
  const globals =
    source && !ts.isExternalModule(source)
      ? [source]
      : blocks.filter(({ flags }) => flags & ts.NodeFlags.GlobalAugmentation);
  return {
    augments: blocks.some(({ name }) => ts.isStringLiteral(name)),
    global: globals.length > 0 || /\.d\.[cm]?ts$/.test(file),
    merges: globals.flatMap(({ pos, end }) => mergingNames(text.slice(pos, end))),
    imports: packagesImported(text),
    decorated: mightHaveDecorators(text),
  };
}
