import { GrammarError } from "../../kernel/errors.js";
import type { Executors } from "../../kernel/host/executor.js";
import { type JsonObject, member, parseStored } from "../../kernel/json.js";
import { isUnder, workspacePath } from "./definition/files.js";
import { refusal, type Spec, specOf, type TestResult } from "./spec.js";
import type { TaskRecord } from "./tables.js";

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
    );
  const executor = await executors.on(machine);
  if (executor.fingerprint) return executor.fingerprint(paths);
  throw new GrammarError(
    "invalid",
    "Protected paths need a workspace.",
    `Ask the owner to ${machine ? `join ${machine}` : "start the server"} with --workspace.`,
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
