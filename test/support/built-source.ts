import { readdirSync, statSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const SOURCE = fileURLToPath(new URL("../../src", import.meta.url));
const DIST = fileURLToPath(new URL("../../dist", import.meta.url));

const modifiedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const builtFile = (source) => join(DIST, relative(SOURCE, source)).replace(/\.ts$/, ".js");

const isBuildCurrent = () =>
  readdirSync(SOURCE, { recursive: true })
    .filter((name) => /(?<!\.d)\.ts$/.test(name) && !/\bbrowser\b/.test(dirname(name)))
    .map((name) => join(SOURCE, name))
    .every((source) => modifiedAt(builtFile(source)) >= modifiedAt(source));

/**
 * A Vite plugin that answers the tests' imports of src/ from dist/, which Node loads far sooner than Vite
 * transforms the source. It stands aside in watch mode, and when any source file is newer than its build.
 */
export function builtSource() {
  const applies = process.argv.includes("run") && isBuildCurrent();
  return {
    name: "built-source",
    enforce: "pre",
    resolveId(specifier, importer) {
      if (!applies || !importer || !specifier.startsWith(".")) return;
      const path = resolve(dirname(importer), specifier);
      if (!relative(SOURCE, path).startsWith("..") && modifiedAt(builtFile(path))) return builtFile(path);
    },
  };
}
