// Every path here is relative to the repository, with forward slashes.
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("../..", import.meta.url));

export const inRepository = (absolute) => path.relative(root, absolute).replaceAll(path.sep, "/");

export const exists = (file) => fs.existsSync(path.resolve(root, file));

export const remove = (file) => fs.rmSync(path.resolve(root, file), { force: true });

export const hashOf = (...texts) => createHash("sha256").update(texts.join("\0")).digest("hex").slice(0, 32);

/** A missing file reads as empty. */
export const readText = (file) => (exists(file) ? fs.readFileSync(path.resolve(root, file), "utf8") : "");

export function sourcesIn(folder, ending) {
  return fs
    .readdirSync(path.join(root, folder), { recursive: true })
    .filter((name) => name.endsWith(ending))
    .map((name) => `${folder}/${name.replaceAll(path.sep, "/")}`)
    .sort();
}

/** The specifier with which `importer` imports `file`. */
export function specifierOf(file, importer) {
  return path.posix.relative(path.posix.dirname(importer), file).replace(/^(?!\.\.\/)/, "./");
}

/** The source file that a relative specifier names, if it names one. */
export function sourceOf(specifier, importer) {
  const target = path.posix.join(path.posix.dirname(importer), specifier.replace(/\.js$/, ""));
  return [`${target}.ts`, path.posix.join(target, "index.ts")].find(exists);
}

/** Leaves an unchanged file untouched, so that watchers and caches see no change. */
export function write(file, text) {
  if (exists(file) && readText(file) === text) return;
  const absolute = path.resolve(root, file);
  fs.mkdirSync(path.dirname(absolute), { recursive: true });
  fs.writeFileSync(absolute, text, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
}
