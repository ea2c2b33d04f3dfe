import type { Signature } from "../../lib/schema/signature";
import type { Rewrite } from "./receiver-emit";

export interface AnalyseOptions {
  /** The file's text, when a host has it. Positions count from its first character, a BOM included. */
  text?: string;
  /** The tsconfig to read. By default, the one that the file belongs to, if any. */
  tsconfig?: string;
}

/** All that a host needs to know of one file. Plain JSON, so that it can be cached. */
export interface Analysis {
  methods: AnalysedMethod[];
  /** What to add to the source, in order of position. emit.ts puts each into the syntax tree. */
  insertions: Insertion[];
  /** How decorated classes are to refer to `this`. See receivers.ts. */
  rewrites: Rewrite[];
  /** The namespace imports that are among the insertions, for a host that edits a syntax tree. */
  imports: { name: string; from: string }[];
  /** The head of each empty method that has `@llm` or `@human`, or a problem for lack of one. See `isSuperseded`. */
  emptyBodies: { start: number; end: number }[];
  /** A method whose signature has a problem is absent from `methods`, and gets no insertion. */
  problems: Problem[];
  /**
   * Every file whose content the result depends on: imported and ambient types, tsconfigs, package.json
   * files. Also the paths where an import would find a new file first, and the folders where ambient types may appear.
   */
  dependencies: string[];
}

export interface Insertion {
  position: number;
  text: string;
  /** For a signature, the expression that gives each of its `classes`. */
  classes?: [key: string, expression: string][];
}

export interface AnalysedMethod {
  name: string;
  line: number;
  static: boolean;
  decorators: ("tool" | "llm" | "human")[];
  signature: Omit<Signature, "classes">;
  /** Those of the decorators' options that are written as plain strings. */
  literals: { name?: string; description?: string; system?: string };
  /** Each other option that may change the prompt or the schemas: its name, or the source of a spread or a variable. */
  computed: string[];
}

/** A compile error. */
export interface Problem {
  file: string;
  start: number;
  length: number;
  /** From 1. */
  line: number;
  /** `Class.member: the cause. The fix.` */
  message: string;
}
