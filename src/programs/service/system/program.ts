// The copy of Node and the package that the server runs.
import { existsSync, lstatSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { GrammarError } from "../../../kernel/errors.js";
import { parseStored } from "../../../kernel/json.js";
import { SCRIPT } from "../../launch.js";
import type { Files } from "./transfer.js";

type Manifest = Partial<
  Record<"dependencies" | "optionalDependencies" | "peerDependencies", Record<string, string>>
>;

const foldersUpFrom = (path: string): string[] =>
  dirname(path) === path ? [path] : [path, ...foldersUpFrom(dirname(path))];

const NEVER_RUN = /\.(?:map|[cm]?ts)$/;

function* filesIn(folder: string): Generator<string> {
  for (const name of readdirSync(folder).filter((name) => name !== "node_modules")) {
    const found = statSync(join(folder, name), { throwIfNoEntry: false });
    if (found?.isFile() && !NEVER_RUN.test(name)) yield name;
    else if (found?.isDirectory()) for (const inner of filesIn(join(folder, name))) yield join(name, inner);
  }
}

/** Node, our code and the packages that it needs, however the package manager has laid those out. */
export function programFiles(): Files<string> {
  const root = resolve(SCRIPT, "../../..");
  const files: Files<string> = new Map([
    ["node", process.execPath],
    ["package/package.json", join(root, "package.json")],
  ]);
  const addFolder = (place: string, folder: string): void => {
    for (const name of filesIn(folder)) files.set(join(place, name), join(folder, name));
  };
  addFolder("package/dist", join(root, "dist"));
  const packages = new Map([["package", root]]);
  for (const [place, folder] of packages) {
    const manifest = parseStored<Manifest>(readFileSync(join(folder, "package.json"), "utf8"));
    for (const name of Object.keys({
      ...manifest.dependencies,
      ...manifest.optionalDependencies,
      ...manifest.peerDependencies,
    })) {
      const lookUp = (from: string): string[] =>
        foldersUpFrom(from).map((above) => join(above, "node_modules", name));
      const installed = lookUp(folder).find((candidate) => existsSync(join(candidate, "package.json")));
      if (!installed) continue;
      const source = realpathSync(installed);
      const seen = lookUp(place).find((candidate) => packages.has(candidate));
      if (seen && packages.get(seen) === source) continue;
      const copy = join(seen ? place : "package", "node_modules", name);
      packages.set(copy, source);
      addFolder(copy, source);
    }
  }
  return files;
}

/** Whoever can write a folder can replace all that is beneath it. */
export function requireRootsAlone(paths: Iterable<string>, fix: string): void {
  const existing = [...new Set([...paths].flatMap(foldersUpFrom))].filter((path) => existsSync(path));
  for (const path of new Set(existing.flatMap((path) => foldersUpFrom(realpathSync(path))))) {
    const { uid, mode } = lstatSync(path);
    if (uid !== 0 || mode & 0o022)
      throw new GrammarError(
        "forbidden",
        `Others than root can change ${path}, and through it the server.`,
        fix,
      );
  }
}

/** The libraries that Node itself is linked to, which are not copied. */
export const nodeLibraries = (): string[] =>
  (process.report.getReport() as { sharedObjects: string[] }).sharedObjects.filter(
    (path) => path.startsWith("/") && !path.endsWith(".node"),
  );
