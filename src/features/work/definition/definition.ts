import { canonicalJson, sha256 } from "../../../kernel/hash.js";
import type { FileTree } from "../../../kernel/host/executor.js";
import { checksOf, refusal, type Spec, type TestResult } from "../spec.js";
import { Files, isUnder, joinPath, upwards, workspacePath } from "./files.js";
import { readConfig } from "./formats.js";
import type { Part } from "./tool.js";
import { VIEWS } from "./tools/index.js";
import { Trace } from "./trace.js";

/** By each part's name in a refusal, its file's path from the workspace and the hash of what it says. */
export type Readings = Record<string, { path: string; hash: string; installed?: boolean }>;

/** What decides what a task's test commands do, as it was before the work. */
export type Definition = { parts: Part[]; readings: Readings };

export async function definitionOf({ acceptance, setup }: Spec, tree: FileTree): Promise<Definition> {
  const files = new Files(tree);
  const trace = new Trace(files);
  const workspace = joinPath("", tree.workspace);
  for (const test of acceptance)
    if (test.command) await trace.script(test.command, workspace, checksOf(test).length === 0);
  const preparation = new Trace(files);
  if (setup && trace.parts.length > 0) await preparation.script(setup, workspace, false);
  const parts = [...trace.parts, ...preparation.parts.filter(({ atInstall }) => atInstall)];
  return { parts, readings: await readingsOf(parts, tree, files) };
}

export async function readingsOf(parts: Part[], tree: FileTree, files = new Files(tree)): Promise<Readings> {
  const readings = new Map<string, Readings[string]>();
  const above = upwards(joinPath("", tree.workspace));
  for (const { folder, path: pattern, exact, view: [name = "", ...args] = [], installed } of parts) {
    const view = VIEWS.get(name);
    for (const file of exact ? [joinPath(folder, pattern)] : await files.find(folder, pattern)) {
      const value = await (view ? view.read(files, file, args) : readConfig(files, file));
      if (value === undefined) continue;
      const steps = above.findIndex((each) => isUnder(each, file));
      const path = "../".repeat(steps) + file.slice(above[steps]?.length).replace(/^\//, "");
      const label = view?.label ? `${path} (${view.label(args)})` : path;
      // Several views of a whole file share its name.
      const hash = sha256(canonicalJson([readings.get(label)?.hash ?? "", value]));
      readings.set(label, { path, hash, installed });
    }
  }
  return Object.fromEntries(readings);
}

/** In a commit everything counts. Once setup has run, installed files do not, and once tests have, nor do new ones. */
export type Stage = "committed" | "set up" | "tested";

/** The names of the parts that differ, but for those in files that the task leaves unprotected. */
export function changedParts(
  { unprotected = [] }: Spec,
  before: Readings,
  after: Readings,
  stage: Stage,
): string[] {
  const open = unprotected.map(workspacePath);
  return Object.entries(stage === "tested" ? before : { ...before, ...after })
    .filter(([label]) => before[label]?.hash !== after[label]?.hash)
    .filter(([, { installed }]) => stage === "committed" || !installed)
    .filter(([, { path }]) => !open.some((each) => isUnder(each, path)))
    .map(([label]) => label);
}

export function definitionRefusal(changed: string[], stage: Stage, forOwner = ""): TestResult | undefined {
  if (changed.length === 0) return undefined;
  const names = changed.slice(0, 50).join(", ");
  const cause =
    stage === "committed"
      ? "Put these back"
      : `Keep ${stage === "set up" ? "setup" : "the tests"} from changing these`;
  return refusal(
    "protected_changed",
    "test command",
    "what defines the task's test command is unchanged",
    `${cause}: ${names}. They define the task's test command, so make the code pass it as it is. If the task needs this change, say so and stop: the owner can allow it by naming the file in the task's \`unprotected\`.${forOwner}`,
  );
}
