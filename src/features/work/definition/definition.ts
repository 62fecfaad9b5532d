import type { Readings, TaskCommands } from "../../../kernel/host/tracer.js";
import { checksOf, refusal, type Spec, type TestResult } from "../spec.js";
import { isUnder, workspacePath } from "./files.js";

/**
 * @reference format Protected test commands
 * Work that changes what defines its test commands is refused, unless the file is `unprotected`. Files are compared
 * with the branch's tip, or else the task's first lease, and again after `setup` and the tests. A change that is undone
 * in between goes unseen. New scripts, targets and dependencies are allowed, and so is reformatting.
 *
 * - **npm, pnpm, yarn, bun, npx:** the scripts reached, their hooks, most of `.npmrc`, and packages that would shadow a
 *   program.
 * - **Jest, Vitest, Mocha, ESLint, tsc, pytest, tox, nox and others:** their configuration, `conftest.py`, and modules
 *   that would shadow the runner.
 * - **Go:** `TestMain`, `ignore` in `go.mod`, and new modules around existing tests.
 * - **Cargo:** test selection in `Cargo.toml`, and build settings in `.cargo/config.toml`.
 * - **make:** the target, its prerequisites and variables, and global settings.
 * - **A script**, as in `node check.js`: that file, outside build folders. If it is piped, has an `expect` or is run by
 *   a shell script, its path needs a word such as `test` or `check`.
 *
 * These are **not** covered, so protect or review them: test files, imports, scripts that do not exist yet, what
 * defines another task's command, what a finished task protected, lockfiles, dependencies, build code, unknown tools,
 * and commands assembled as they run.
 */

export const commandsIn = ({ acceptance, setup }: Spec): TaskCommands => ({
  setup: setup || undefined,
  tests: acceptance.flatMap((test) =>
    test.command ? { command: test.command, decides: checksOf(test).length === 0 } : [],
  ),
});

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
