import { realpathSync } from "node:fs";
import { isWithin } from "../is-within.js";

/** `scratch` is an empty folder of the process's own, in place of what is there. */
export type Access = "write" | "scratch" | "read" | "none";

export type PathRule = { path: string; access: Access };

/** What a process may reach, as plain data. It never sees or signals a process outside its sandbox. */
export type SandboxPolicy = {
  /** The rule with the longest path decides, and of two for one path the stricter. There is one for "/". */
  paths: PathRule[];
  network: boolean;
  /** Whether it may connect to other programs' Unix sockets, outside the folders that it can write. */
  sockets: boolean;
  /** Set over the process's own variables. */
  env: Record<string, string>;
};

/** Whoever starts others' code must give one. */
export type Confinement = SandboxPolicy | "unconfined";

const LAXEST_FIRST: Access[] = ["write", "scratch", "read", "none"];

export const rules = (access: Access, paths: string[]): PathRule[] => paths.map((path) => ({ path, access }));

/** With every link followed. Undefined if it is missing or out of our own reach. */
export function realPath(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    return undefined;
  }
}

/** One rule for each path, outermost first. */
export function inOrder(given: PathRule[]): PathRule[] {
  const sorted = given.toSorted(
    (a, b) =>
      a.path.length - b.path.length || LAXEST_FIRST.indexOf(a.access) - LAXEST_FIRST.indexOf(b.access),
  );
  return [...new Map(sorted.map((rule) => [rule.path, rule])).values()];
}

/** The rules for what exists, by real paths and in order. */
export const resolveRules = (given: PathRule[]): PathRule[] =>
  inOrder(
    given.flatMap(({ path, access }) => {
      const real = realPath(path);
      return real ? [{ path: real, access }] : [];
    }),
  );

export const accessAt = (ordered: PathRule[], path: string): Access =>
  ordered.findLast((rule) => isWithin(rule.path, path))?.access ?? "none";

/** The folders above a path, without the root. */
export const foldersAbove = (path: string): string[] =>
  [...path.matchAll(/(?<=.)\//g)].map(({ index }) => path.slice(0, index));

/** The writable folders above a guarded path. Renaming one would move that path out from under its rule. */
export const foldersToPin = (ordered: PathRule[]): string[] =>
  [...new Set(ordered.flatMap(({ path, access }) => (access === "write" ? [] : foldersAbove(path))))].filter(
    (folder) => accessAt(ordered, folder) === "write",
  );
