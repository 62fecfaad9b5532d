import { z } from "zod";
import type { Token } from "../../../kernel/authority/token.js";
import { type Change, capability } from "../../../kernel/capability.js";
import { startChores } from "../../../kernel/chores.js";
import { badArgument } from "../../../kernel/dispatch/bind.js";
import { GrammarError } from "../../../kernel/errors.js";
import { isJsonObject, type Json, stringifyJson } from "../../../kernel/json.js";
import { findReceipt } from "../../../kernel/ledger/receipts.js";
import { MAX_TIMEOUT_MS } from "../../../kernel/row.js";
import type { Database } from "../../../kernel/store/store.js";
import type { Services } from "../../../services.js";
import { testInWorkspace } from "../acceptance.js";
import { evidenceRefusal, isBlank } from "../evidence.js";
import { findingsOf, recordFailure } from "../graph.js";
import { Lander } from "../landing/lander.js";
import {
  type Landing,
  landingOf,
  recoverLandings,
  refuseWhileLanding,
  requireRepository,
  targetOf,
} from "../landing/state.js";
import { extendLease, heldTask, leaseOf } from "../leases.js";
import { unlessAway } from "../machines.js";
import { blocks, redactResults, type ShownResult, specOf, type TestResult } from "../spec.js";
import { blockersOf, findTask, requireTask, rootOf, TaskWriter } from "../store.js";
import type { TaskRecord, TaskState } from "../tables.js";
import { recordWorkspace, workspaceOf } from "../workspaces.js";
import { EXAMPLE_TASK, HELD_TASK, WORK } from "./common.js";

/** Evidence must fit in a command's environment. */
const EVIDENCE_BYTES = 100_000;
const RENEWALS_IN_A_TTL = 4;

type Verdict = {
  task_id: string;
  accepted: boolean;
  state: TaskState;
  results: ShownResult[];
  /** The first of `failure_tasks`, which are the repairs that a refusal opened. */
  failure_task: string | null;
  failure_tasks: string[];
  lease_expires_at: string | null;
  landing?: Landing;
};

export function submitRow(services: Services) {
  const { ledger, host, executors } = services;
  const { store } = ledger;
  const lander = new Lander(services);

  /** Records the submission on the task. After a crash its receipt reads `interrupted`, and the task can be submitted again. */
  const begin = (
    id: string,
    lease: Token | undefined,
    receipt: string,
    commit?: string,
  ): Promise<TaskRecord> =>
    TaskWriter.commit(ledger, async (writer) => {
      const task = await submittable(writer.db, id, lease);
      checkCommitFits(task, commit);
      if (task.submission && (await findReceipt(writer.db, task.submission))?.state === "running") {
        throw new GrammarError(
          "exists",
          `The tests of an earlier submission, ${task.submission}, are still running.`,
          "Wait for its answer, or watch the task with WORK_GET.",
        );
      }
      await refuseWhileLanding(writer.db, id);
      await writer.update(task, { submission: receipt });
      // It started before it knew its task, and if it is cut off it will write no entry of its own.
      await writer.db.updateTable("receipts").set({ task: id }).where("id", "=", receipt).execute();
      await extendLease(writer, task);
      return task;
    });

  async function keepingAlive<T>(
    task: TaskRecord,
    lease: Token | undefined,
    work: () => Promise<T>,
  ): Promise<T> {
    const renew = (): Promise<void> =>
      TaskWriter.commit(ledger, async (writer) =>
        extendLease(writer, await heldTask(writer.db, task.task_id, lease)),
      );
    // A lease that was lost meanwhile is reported when the run ends.
    const onFault = (error: unknown): unknown => error instanceof GrammarError || host.reportFault(error);
    const stop = startChores(
      [{ everyMs: ((task.lease_ttl ?? 1) * 1000) / RENEWALS_IN_A_TTL, run: renew }],
      onFault,
    );
    try {
      return await work();
    } finally {
      await stop();
    }
  }

  return capability({
    ...WORK,
    key: "WORK_SUBMIT",
    what: "Hand in a leased task. The server runs its acceptance tests, and only they can complete it.",
    whenToUse: "you believe that the work is done. If it is refused, read results, mend it and submit again.",
    args: {
      ...HELD_TASK,
      evidence: z
        .custom<Json>()
        .optional()
        .describe("an object with each name in the task's evidence_required"),
      commit: z
        .string()
        .toLowerCase()
        .regex(/^(?:[0-9a-f]{40}|[0-9a-f]{64})$/, "give the whole hash")
        .optional()
        .describe("the git commit, when the lease named a branch"),
    },
    example: `${EXAMPLE_TASK}|gt_from-your-lease|{"commit":"4f2a9c1"}`,
    tests: ["whether it was accepted, and each test's result.", "expect accepted != null"],
    effect: "write",
    access: "lease",
    secret: ["lease_token"],
    reachesOutside: true,
    timeoutMs: MAX_TIMEOUT_MS,
    routes: ["POST /api/work/task/:task_id/submit"],
    largeBody: true,
    async run(
      { task_id, lease_token, evidence: given, commit },
      context,
    ): Promise<Verdict | Change<Verdict>> {
      const evidence = isJsonObject(given) ? given : isBlank(given) ? {} : { note: given };
      if (Buffer.byteLength(stringifyJson(evidence)) > EVIDENCE_BYTES) {
        throw new GrammarError(
          "too_large",
          `Evidence may be at most ${EVIDENCE_BYTES} bytes.`,
          "Cite a file or a receipt in place of its content.",
        );
      }
      const lease = await leaseOf(store.db, context.caller, lease_token);
      const held = lease?.record.task === task_id ? await findTask(store.db, task_id) : undefined;
      await recoverLandings(services, held?.machine);
      const tested = await begin(task_id, lease, context.receipt, commit);
      context.tieToTask(task_id);
      if (commit && !(await requireRepository(await executors.on(tested.machine)).obtain(commit, task_id)))
        throw badArgument(
          "commit",
          `is not a commit of the ${tested.machine ? "machine" : "server"}'s repository`,
        );
      const target = targetOf(tested);
      // A repair has only the tests that failed, and half of a task must not land.
      const judged = target ? await rootOf(store.db, tested) : tested;
      const spec = specOf(judged);
      const confirm = (writer: TaskWriter): Promise<TaskRecord> => stillAsTested(writer.db, tested, lease);
      // Tests that are all rows can pass while their task's machine is away.
      const workspace = target ? undefined : await workspaceOf(executors, tested).catch(unlessAway);
      const results = await keepingAlive(tested, lease, async () => {
        const refused = await evidenceRefusal(store.db, spec, tested.lease_id ?? "", evidence);
        if (refused) return [refused];
        return target && commit
          ? lander.land({ task: tested, root: judged, target, commit, evidence, context, confirm })
          : testInWorkspace(services, tested, evidence, context);
      });
      const findings = findingsOf(spec, results);
      if (target && findings.length === 0) {
        const landed = await requireTask(store.db, task_id);
        return { ...verdictOf(landed, results, []), landing: landingOf(landed) };
      }
      return TaskWriter.change(ledger, async (writer) => {
        const task = await confirm(writer);
        await writer.update(task, { evidence: stringifyJson(evidence), results: stringifyJson(results) });
        if (findings.length > 0)
          return verdictOf(task, results, await recordFailure(writer, task, findings, context.receipt));
        await writer.setState(task, "completed", { landing: null });
        if (workspace !== undefined) await recordWorkspace(writer.db, task, workspace);
        return verdictOf(task, results, []);
      });
    },
  });
}

const verdictOf = (
  { task_id, state, lease_expires_at }: TaskRecord,
  results: TestResult[],
  children: string[],
): Verdict => ({
  task_id,
  accepted: !results.some(blocks),
  state,
  results: redactResults(results),
  failure_task: children[0] ?? null,
  failure_tasks: children,
  lease_expires_at,
});

async function stillAsTested(
  db: Database,
  tested: TaskRecord,
  lease: Token | undefined,
): Promise<TaskRecord> {
  const task = await submittable(db, tested.task_id, lease);
  if (task.revision === tested.revision) return task;
  throw new GrammarError(
    "STALE",
    "The task was revised while its tests ran.",
    "Read it with WORK_GET, and submit again.",
  );
}

async function submittable(db: Database, id: string, lease: Token | undefined): Promise<TaskRecord> {
  const task = await heldTask(db, id, lease);
  const blocked_by = await blockersOf(db, id);
  if (blocked_by.length === 0) return task;
  throw new GrammarError(
    "invalid",
    `${id} now waits for ${blocked_by.join(", ")}.`,
    "Release it, and lease again.",
    { blocked_by },
  );
}

function checkCommitFits(task: TaskRecord, commit: string | undefined): void {
  const branch = targetOf(task)?.branch;
  if (!branch && commit) throw badArgument("commit", "goes only with a lease that named a branch");
  if (branch && !commit)
    throw badArgument(
      "commit",
      `is missing, and this work lands on ${branch}. Under \`grammar work run\`, just exit, and it is submitted for you`,
    );
}
