import type { Caller } from "../../kernel/caller.js";
import { GrammarError } from "../../kernel/errors.js";
import type { Executors } from "../../kernel/host/executor.js";
import { type JsonObject, member, parseStored } from "../../kernel/json.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { isUnder, workspacePath } from "./definition/files.js";
import { refusal, type Spec, specOf, type TestResult } from "./spec.js";
import type { TaskRecord } from "./tables.js";

export const SEES_WORKSPACE = ["OBJECT_READ", "LOCAL_EXEC"];

/**
 * Protecting a path tells what is there and keeps other tasks from changing it, and unprotecting one loosens their
 * tests. So only those who can see the workspace name its paths.
 */
export async function checkPaths(directory: Directory, caller: Caller, ...specs: Spec[]): Promise<void> {
  const naming = specs.filter((spec) => spec.protected.length || spec.unprotected?.length);
  if (caller.kind === "owner" || naming.length === 0) return;
  const rows = await Promise.all(SEES_WORKSPACE.map((key) => directory.catalog.find(key)));
  const seen = rows.flatMap((row) =>
    row && caller.mayCallUnasked(row.definition) ? [row.definition.machine ?? undefined] : [],
  );
  if (naming.every(({ machine }) => seen.includes(machine))) return;
  throw new GrammarError(
    "scope_mismatch",
    `Only a token that reaches ${SEES_WORKSPACE.join(" or ")} on a task's computer may set its protected or unprotected paths.`,
    seen[0]
      ? `Set machine to "${seen[0]}", or leave them out.`
      : "Leave them out, or ask the owner to set them.",
  );
}

/** The protected files' hashes as a task stores them: a list of snapshots, any of which a file may match. */
export async function fingerprintsOf(executors: Executors, spec: Spec, earlier = "[]"): Promise<string> {
  return JSON.stringify([
    ...parseStored<JsonObject[]>(earlier).slice(0, 1),
    await snapshotOf(executors, spec),
  ]);
}

async function snapshotOf(executors: Executors, { protected: paths, machine }: Spec): Promise<JsonObject> {
  if (paths.length === 0) return {};
  const stored = paths.find((path) => /^(?:db|row|block|article):/.test(path));
  if (stored)
    throw new GrammarError(
      "invalid",
      `${stored} is not a workspace file, so it cannot be protected.`,
      "Name files and folders.",
      { argument: "protected" },
    );
  const executor = await executors.on(machine);
  if (executor.fingerprint)
    return executor.fingerprint(paths).catch((error: unknown) => {
      throw error instanceof GrammarError ? error.withDetails({ field: "protected" }) : error;
    });
  throw new GrammarError(
    "invalid",
    "Protected paths need a workspace.",
    executor.insteadOfFlags ??
      `Ask the owner to ${machine ? `join ${machine}` : "start the server"} with --workspace.`,
    { argument: "protected" },
  );
}

export function emptyPathWarnings(spec: Spec, fingerprints: string): string[] {
  const files = parseStored<JsonObject[]>(fingerprints).flatMap(Object.keys);
  // Only the computer that has the workspace knows where an absolute path lies in it.
  const holdsFile = (path: string): boolean =>
    files.some((file) => /^(?:\/|\w:|\.\.\/)/.test(path) || isUnder(path, file));
  return spec.protected
    .filter((path) => !holdsFile(workspacePath(path)))
    .map((path) => `The protected path ${path} holds no file, and must stay so.`);
}

export async function changedPaths(executors: Executors, task: TaskRecord): Promise<string[]> {
  return differingPaths(
    parseStored<JsonObject[]>(task.fingerprints),
    await snapshotOf(executors, specOf(task)),
  );
}

export function differingPaths(snapshots: JsonObject[], current: JsonObject): string[] {
  const paths = new Set([...snapshots, current].flatMap(Object.keys));
  return [...paths].filter((path) =>
    snapshots.every((snapshot) => member(snapshot, path) !== member(current, path)),
  );
}

export const protectedRefusal = (changed: string[]): TestResult =>
  refusal(
    "protected_changed",
    "workspace",
    "protected paths are as they were when the task was made",
    `Put these back: ${changed.slice(0, 50).join(", ")}.`,
  );
