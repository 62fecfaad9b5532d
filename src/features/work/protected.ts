import { GrammarError } from "../../kernel/errors.js";
import type { Host } from "../../kernel/host/host.js";
import { type JsonObject, member, parseStored } from "../../kernel/json.js";
import { refusal, specOf, type TestResult } from "./spec.js";
import type { TaskRecord } from "./tables.js";

/** The protected files' hashes as a task stores them: a list of snapshots, any of which a file may match. */
export async function fingerprintsOf(host: Host, paths: string[], earlier = "[]"): Promise<string> {
  const stored = paths.find((path) => /^(?:db|row|block|article):/.test(path));
  if (stored)
    throw new GrammarError(
      "invalid",
      `${stored} is not a workspace file, so it cannot be protected.`,
      "Name files and folders.",
    );
  if (paths.length > 0 && !host.executor.fingerprint) {
    throw new GrammarError(
      "invalid",
      "Protected paths need a workspace.",
      "Ask the owner to start the server with --workspace.",
    );
  }
  return JSON.stringify([
    ...parseStored<JsonObject[]>(earlier).slice(0, 1),
    (await host.executor.fingerprint?.(paths)) ?? {},
  ]);
}

export async function changedPaths(host: Host, task: TaskRecord): Promise<string[]> {
  const [current = {}] = parseStored<JsonObject[]>(await fingerprintsOf(host, specOf(task).protected));
  return differingPaths(parseStored<JsonObject[]>(task.fingerprints), current);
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
