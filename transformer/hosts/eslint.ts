// The model reads the parameters of an empty `@llm()` method, so no-unused-vars must not report them.

/** The parts of ESLint's syntax tree that the rule reads. */
interface Node {
  type: string;
  name?: string;
  callee?: Node;
  property?: Node;
}

interface Method {
  decorators?: { expression: Node }[];
  value: { body: { body: unknown[] } | null };
}

interface RuleContext {
  sourceCode: { getDeclaredVariables(node: object): { eslintUsed?: boolean }[] };
}

const markParametersUsed = {
  meta: { type: "problem", schema: [] },
  create({ sourceCode }: RuleContext): object {
    const ours = new Set<string | undefined>(["llm", "human"]);
    const isOurs = ({ callee }: Node): boolean => ours.has((callee?.property ?? callee)?.name);
    return {
      ImportSpecifier({ imported, local }: { imported: Node; local: Node }) {
        if (ours.has(imported.name)) ours.add(local.name);
      },
      MethodDefinition({ decorators = [], value }: Method) {
        if (value.body?.body.length !== 0 || !decorators.some(({ expression }) => isOurs(expression))) return;
        for (const parameter of sourceCode.getDeclaredVariables(value)) parameter.eslintUsed = true;
      },
    };
  },
};

/** An entry for the list in eslint.config.js. It reports nothing, and can stand anywhere in the list. */
const config: Record<string, unknown> = {
  name: "llmethod",
  plugins: { llmethod: { rules: { "mark-parameters-used": markParametersUsed } } },
  rules: { "llmethod/mark-parameters-used": "error" },
};

export = config;
