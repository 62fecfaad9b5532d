// A scratch folder starts empty, but a command must still find the programs and files that it names there.
import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join } from "node:path";
import { isWithin } from "../is-within.js";
import { accessAt, foldersAbove, type PathRule, realPath, resolveRules, rules } from "./policy.js";

const searchPath = (): string[] => (process.env.PATH ?? "").split(delimiter).filter(isAbsolute);

/** Each that exists, as it is written and with its links followed. */
const existing = (paths: string[]): string[] =>
  paths.filter(isAbsolute).flatMap((path) => {
    const real = realPath(path);
    return real ? [path, real] : [];
  });

/** Whether a path lies in a scratch folder, and is not that folder itself. */
function scratchTest(paths: PathRule[]): (path: string) => boolean {
  const ordered = resolveRules(paths);
  return (path) => accessAt(ordered, path) === "scratch" && !ordered.some((rule) => rule.path === path);
}

/** Adds, read-only, the entry of a temporary folder that holds each path in these words or on PATH. */
export function withTemporary(paths: PathRule[], command: string[]): PathRule[] {
  const isInScratch = scratchTest(paths);
  const words = command.flatMap((text) => [text, ...text.split(/[\s"'=;()<>|&]+/)]);
  const entries = [
    // /run holds sockets, so a command's words open nothing there.
    ...existing(words).filter((path) => !isWithin("/run", realPath(path) ?? path)),
    ...existing(searchPath()),
  ]
    .filter(isInScratch)
    .flatMap((path) =>
      isWithin("/run", path) ? path : ([...foldersAbove(path), path].find(isInScratch) ?? []),
    );
  return [
    ...paths,
    ...rules(
      "read",
      entries.filter((entry) => realPath(entry) === entry),
    ),
  ];
}

const SCRIPT = /\.(?:[cm]?[jt]s|py|rb|sh|jar)$/;

/** Adds, read-only, the folders on PATH, and those in which the program and its script are installed. */
export function withInstallations(paths: PathRule[], [program = "", ...args]: string[]): PathRule[] {
  const candidates = isAbsolute(program) ? [program] : searchPath().map((folder) => join(folder, program));
  const files = existing([...candidates, ...args.filter((word) => SCRIPT.test(word)).slice(0, 1)]);
  const isInScratch = scratchTest(paths);
  const installations = files
    .filter((file) => statSync(file).isFile())
    .map((file) => installationsOf(file).find(isInScratch) ?? file);
  return [...paths, ...rules("read", [...existing(searchPath()), ...installations].filter(isInScratch))];
}

/** The folders that may hold what a file needs in order to run, the likeliest first. */
function installationsOf(file: string): string[] {
  const above = foldersAbove(file).filter((folder) => !isWithin(folder, join(homedir(), ".local")));
  const isPackage = (folder: string): boolean =>
    ["package.json", "pyproject.toml"].some((name) => existsSync(join(folder, name)));
  return [
    ...above.filter((folder) => basename(folder) === "node_modules"),
    ...above.filter((folder) => join(folder, "bin") === dirname(file)),
    ...above.filter(isPackage).reverse(),
  ];
}
