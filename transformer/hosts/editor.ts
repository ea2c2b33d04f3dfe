import type * as TS from "typescript";
import type { Analysis } from "../analyser/analysis";
import { mightHaveDecorators } from "../analyser/precheck";
import { isSuperseded } from "../compile/superseded";

/** What tsserver passes. Untyped, so that these declarations need no particular compiler. */
type Plugin = (modules: { typescript: unknown }) => { create(info: { languageService: object }): object };

const ERROR: TS.DiagnosticCategory = 1;

function analysisOf(source: TS.SourceFile | undefined): Analysis | undefined {
  if (!source || !mightHaveDecorators(source.text)) return undefined;
  const { analyse } = require("../analyser") as typeof import("../analyser");
  try {
    return analyse(source.fileName, { text: source.text });
  } catch {
    // A tsconfig that is half edited, which the editor reports itself.
    return undefined;
  }
}

function without<T extends TS.Diagnostic>(analysis: Analysis | undefined, diagnostics: T[]): T[] {
  return diagnostics.filter(({ code, start = -1 }) => !analysis || !isSuperseded(analysis, code, start));
}

/** The language-service plugin: an empty body gets no underline, and a type that cannot work gets one. */
const plugin: Plugin = () => ({
  create({ languageService }) {
    const service = languageService as TS.LanguageService;
    const sourceOf = (name: string): TS.SourceFile | undefined => service.getProgram()?.getSourceFile(name);
    return {
      ...service,
      getSemanticDiagnostics(name: string): TS.Diagnostic[] {
        const file = sourceOf(name);
        const analysis = analysisOf(file);
        const problems = (analysis?.problems ?? []).map(({ start, length, message }) => {
          return { file, start, length, messageText: message, category: ERROR, code: 0, source: "llmethod" };
        });
        return [...without(analysis, service.getSemanticDiagnostics(name)), ...problems];
      },
      getSuggestionDiagnostics: (name: string) =>
        without(analysisOf(sourceOf(name)), service.getSuggestionDiagnostics(name)),
      // The early, partial check of a long file would show the underlines for a moment.
      getRegionSemanticDiagnostics: () => undefined,
    };
  },
});

export = plugin;
