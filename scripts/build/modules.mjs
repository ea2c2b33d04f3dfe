// The ES module output of lib/, for bundlers and for runtimes other than Node. It has a .mjs file for each source,
// so that a bundler can drop whole files.
import { createRequire } from "node:module";
import path from "node:path";
import { transform } from "esbuild";
import MagicString from "magic-string";
import { readText, sourceOf, specifierOf, write } from "./files.mjs";

const ts = createRequire(import.meta.url)("typescript");

const SUPPORT = "dist/lib/esm-support";
const BUILTIN = `${SUPPORT}/builtin.mjs`;

/** Dependencies that are ES modules and load in any runtime. A bundle of them is smaller if they are imported. */
const PORTABLE = /^(?:openai|eventsource-parser|@cfworker\/json-schema|@noble\/hashes)(?:\/|$)/;

const outputOf = (source) => `dist/${source.replace(/\.ts$/, ".mjs")}`;

export async function buildModules(sources) {
  write(BUILTIN, readText("scripts/build/builtin.mjs"));
  await Promise.all(sources.map(buildModule));
}

async function buildModule(file) {
  const output = outputOf(file);
  const edited = withModuleImports(file);
  const sourcefile = specifierOf(file, output);
  const edits = edited.generateMap({ source: sourcefile, hires: "boundary" }).toUrl();
  const { code, map } = await transform(`${edited}\n//# sourceMappingURL=${edits}`, {
    loader: "ts",
    target: "es2022",
    // In a CommonJS bundle, `module` would otherwise be the bundle's own.
    define: { module: "undefined" },
    sourcemap: true,
    sourcesContent: false,
  });
  write(output, `${code}//# sourceMappingURL=${path.posix.basename(output)}.map\n`);
  write(`${output}.map`, map);
}

/** The source with an extension on each relative import, no import of a built-in, and no `require`. */
function withModuleImports(file) {
  const text = readText(file);
  const source = ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true);
  const edited = new MagicString(text);
  const replace = (node, code) => edited.update(node.getStart(source), node.end, code);
  const pathTo = (output) => JSON.stringify(specifierOf(output, outputOf(file)));
  const added = new Set();

  function callBuiltin(helper, name) {
    added.add(`import { ${helper} } from ${pathTo(BUILTIN)};`);
    return `${helper}("${name}")`;
  }

  /** An expression with the value of `require(specifier)`, of which only `members` are used, if that is known. */
  function required(specifier, members) {
    if (specifier.startsWith("node:")) return callBuiltin("requireBuiltin", specifier);
    const name = `required_${specifier.replace(/\W+/g, "_")}`;
    const own = specifier.startsWith(".") && sourceOf(specifier, file);
    if (own || PORTABLE.test(specifier)) {
      added.add(`import * as ${name} from ${own ? pathTo(outputOf(own)) : `"${specifier}"`};`);
      return members ? `({ ${members.map((member) => `${member}: ${name}.${member}`).join(", ")} })` : name;
    }
    added.add(`import { load as ${name} } from ${pathTo(writeLoader(specifier, file))};`);
    return `${name}()`;
  }

  function visit(node) {
    const isCall = ts.isCallExpression(node);
    const literal = isCall ? node.arguments[0] : node.moduleSpecifier;
    const specifier = literal && ts.isStringLiteral(literal) ? literal.text : undefined;
    if (isCall && node.expression.escapedText === "require") {
      if (!specifier)
        throw new Error(`${file}: require() takes a string literal, which bundlers can follow.`);
      replace(node, required(specifier, destructuredFrom(node)));
    } else if (!specifier || (isCall && node.expression.kind !== ts.SyntaxKind.ImportKeyword)) {
      ts.forEachChild(node, visit);
    } else if (specifier.startsWith(".")) {
      const own = sourceOf(specifier, file);
      if (!own) throw new Error(`${file} imports ${specifier}, which does not exist.`);
      replace(literal, pathTo(outputOf(own)));
    } else if (specifier.startsWith("node:") && node.importClause && !node.importClause.isTypeOnly) {
      const value = callBuiltin("importBuiltin", specifier);
      const bindings = patternsOf(node.importClause).map((pattern) => `const ${pattern} = ${value};`);
      replace(node, bindings.join(" "));
    }
  }

  visit(source);
  return edited.prepend([...added, ""].join("\n"));
}

/** The names in `const { a, b } = call`. A bundler would keep every export of a module that is destructured. */
function destructuredFrom(call) {
  const declaration = ts.isAsExpression(call.parent) ? call.parent.parent : call.parent;
  if (!ts.isVariableDeclaration(declaration) || !ts.isObjectBindingPattern(declaration.name))
    return undefined;
  return declaration.name.elements.map(({ name, propertyName = name }) => propertyName.text);
}

/** What an import declares, as the left-hand sides of `const` declarations. */
function patternsOf({ name, namedBindings }) {
  const whole = [name, namedBindings?.name].filter(Boolean).map(({ text }) => text);
  const members = (namedBindings?.elements ?? [])
    .filter(({ isTypeOnly }) => !isTypeOnly)
    .map(({ name, propertyName = name }) => `${propertyName.text}: ${name.text}`);
  return members.length > 0 ? [...whole, `{ ${members.join(", ")} }`] : whole;
}

/**
 * Only CommonJS can load a package synchronously and on demand, so each such package gets a small CommonJS file.
 * Bundlers accept a missing package, such as an optional peer, when its `require` is inside `try`.
 */
function writeLoader(specifier, importer) {
  const loader = `${SUPPORT}/${specifier.replace(/\W+/g, "-").replace(/^-/, "")}.cjs`;
  const target = specifier.startsWith(".")
    ? specifierOf(path.posix.join(path.posix.dirname(outputOf(importer)), specifier), loader)
    : specifier;
  write(
    loader,
    `exports.load = () => {\n  try {\n    return require("${target}");\n  } catch (error) {\n    throw error;\n  }\n};\n`,
  );
  return loader;
}
