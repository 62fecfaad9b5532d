import { tokenOf } from "../../../kernel/authority/tokens/token-caller.js";
import type { CallContext } from "../../../kernel/context.js";
import { canonicalJson } from "../../../kernel/hash.js";
import { type JsonObject, parseStored } from "../../../kernel/json.js";
import type { Database } from "../../../kernel/store/store.js";
import { runSpec } from "../acceptance.js";
import { isFinished } from "../board.js";
import type { WorkParts } from "../parts.js";
import { type AcceptanceTest, checksOf, specOf, type TestResult } from "../spec.js";
import type { TaskRecord } from "../tables.js";
import { landingOf } from "./target.js";

// What keeps one task's change from undoing another's.

/** The altered files that an unfinished task protects. A task that waits for this one expects its changes. */
export async function protectedByOthers(
  db: Database,
  { task_id }: TaskRecord,
  altered: string[],
): Promise<string[]> {
  if (altered.length === 0) return [];
  const edges = await db.selectFrom("task_dependencies").selectAll().execute();
  const exempt = new Set([task_id]);
  const dependents = new Map<string, string[]>();
  for (const edge of edges)
    dependents.set(edge.depends_on, [...(dependents.get(edge.depends_on) ?? []), edge.task_id]);
  for (const id of exempt) for (const dependent of dependents.get(id) ?? []) exempt.add(dependent);
  const others = await db
    .selectFrom("tasks")
    .select(["task_id", "state", "fingerprints"])
    .where("parent_task", "is", null)
    .where("state", "!=", "completed")
    .where("fingerprints", "!=", "[{}]")
    .execute();
  const holders = new Map<string, string>();
  for (const other of others.filter((other) => !isFinished(other) && !exempt.has(other.task_id))) {
    const files = parseStored<JsonObject[]>(other.fingerprints).at(-1) ?? {};
    for (const path of altered) if (Object.hasOwn(files, path)) holders.set(path, other.task_id);
  }
  return [...holders].map(([path, holder]) => `${path} (protected by ${holder})`);
}

/** Runs the command tests of the tasks that landed on the branch before, each once, and gives those that now fail. */
export async function regressions(
  { ledger, authority, directory }: WorkParts,
  task: TaskRecord,
  branch: string,
  context: CallContext,
  cwd: string,
): Promise<TestResult[]> {
  const earlier = await ledger.store.db
    .selectFrom("tasks")
    .selectAll()
    .where("state", "=", "completed")
    .where("parent_task", "is", null)
    .where("landing", "is not", null)
    .orderBy("seq")
    .execute();
  const identity = (test: AcceptanceTest, owner: TaskRecord): string =>
    canonicalJson([
      test.command ?? null,
      checksOf(test),
      /EVIDENCE|GRAMMAR_TASK_ID/.test(test.command ?? "") && owner.task_id,
    ]);
  const run = new Set(specOf(task).acceptance.map((test) => identity(test, task)));
  const setUp = new Set([specOf(task).setup]);
  const failed: TestResult[] = [];
  for (const other of earlier.filter((other) => landingOf(other)?.branch === branch)) {
    const creator = await authority.callerNamed(other.creator);
    const { acceptance: all, setup } = specOf(other);
    const acceptance = all.filter((test) => test.command && !run.has(identity(test, other)));
    if (acceptance.length === 0 || tokenOf(creator)?.refusal) continue;
    for (const test of acceptance) run.add(identity(test, other));
    const evidence = parseStored<JsonObject>(other.evidence ?? "{}");
    const spec = { acceptance, setup: setUp.has(setup) ? undefined : setup };
    setUp.add(setup);
    const results = await runSpec(spec, { directory, context, creator, task: other.task_id, evidence, cwd });
    for (const result of results.filter(({ passed }) => !passed))
      failed.push({ ...result, invariant: `${other.task_id} stays done: ${result.invariant}` });
  }
  return failed;
}
