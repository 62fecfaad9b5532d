import { z } from "zod";
import { capability } from "../../../kernel/capability.js";
import { type JsonObject, parseStored } from "../../../kernel/json.js";
import { summaryOf as receiptSummary } from "../../../kernel/ledger/receipt-view.js";
import { findReceipt } from "../../../kernel/ledger/receipts.js";
import type { Services } from "../../../services.js";
import { secondsFromNow } from "../../../util/time.js";
import { eventsOf } from "../events.js";
import { landingOf, recoverLandings } from "../landing/state.js";
import { reclaimExpired } from "../leases.js";
import { specOf, taskId } from "../spec.js";
import { blockersOf, childrenOf, FINISHED, isOn, noSuchTask, repairsOf, requireTask } from "../store.js";
import { dependentsHashOf } from "../supersede.js";
import { TASK_STATES } from "../tables.js";
import { isAuthor, specView, stateHashOf, summaryOf, type TaskDetail, taskView } from "../views.js";
import { EXAMPLE_TASK, WORK } from "./common.js";

const YEAR_SECONDS = 366 * 24 * 60 * 60;

export function readRows(services: Services) {
  const { ledger } = services;
  const { db } = ledger.store;
  return [
    capability({
      ...WORK,
      key: "WORK_LIST",
      what: "List tasks, oldest first.",
      whenToUse: "you want to see what is open, stuck or done. To get work, use WORK_LEASE.",
      args: {
        state: z.enum(TASK_STATES).optional().describe("only this state"),
        limit: z.int().min(1).max(2000).default(100).describe("how many"),
        cursor: z.int().optional().describe("the next of the previous page"),
        latest: z.boolean().default(false).describe("put the most recently changed first instead"),
        waits_for: taskId.optional().describe("only tasks that depend on this one"),
        needed_by: taskId.optional().describe("only tasks that this one depends on"),
        queued: z
          .boolean()
          .default(false)
          .describe("put them in the order in which they would be leased instead"),
        unfinished: z.boolean().default(false).describe("leave out completed and superseded tasks"),
        machine: z.string().max(200).optional().describe("only this machine's tasks"),
        within: z
          .int()
          .min(1)
          .max(YEAR_SECONDS)
          .optional()
          .describe("only tasks that changed in the last so many seconds"),
      },
      example: "open",
      tests: ["a page of tasks.", "expect type(tasks) == 'array'"],
      effect: "read",
      routes: ["GET /api/work"],
      async run({
        state,
        limit,
        cursor = 0,
        latest,
        waits_for,
        needed_by,
        queued,
        unfinished,
        machine,
        within,
      }) {
        await recoverLandings(services);
        await reclaimExpired(ledger);
        const edges = db.selectFrom("task_dependencies");
        let matching = db.selectFrom("tasks");
        if (state) matching = matching.where("state", "=", state);
        if (unfinished) matching = matching.where("state", "not in", FINISHED);
        if (machine) matching = matching.where(isOn(machine));
        if (within) matching = matching.where("updated_at", ">=", secondsFromNow(-within));
        if (waits_for)
          matching = matching.where(
            "task_id",
            "in",
            edges.select("task_id").where("depends_on", "=", waits_for),
          );
        if (needed_by)
          matching = matching.where(
            "task_id",
            "in",
            edges.select("depends_on").where("task_id", "=", needed_by),
          );
        const { total } = await matching
          .select(db.fn.countAll<number>().as("total"))
          .executeTakeFirstOrThrow();
        const sorted = queued
          ? matching.orderBy("ready", "desc").orderBy("priority").orderBy("seq")
          : latest && matching.orderBy("updated_at", "desc").orderBy("seq", "desc");
        const ordered = sorted
          ? sorted.offset(Math.max(cursor, 0))
          : matching.where("seq", ">=", cursor).orderBy("seq");
        const found = await ordered
          .selectAll()
          .limit(limit + 1)
          .execute();
        const following = found[limit];
        return {
          total,
          tasks: found
            .slice(0, limit)
            .map((task) => ({ ...summaryOf(task), updated_at: task.updated_at, landing: landingOf(task) })),
          next: following ? (sorted ? Math.max(cursor, 0) + limit : following.seq) : null,
        };
      },
    }),
    capability({
      ...WORK,
      key: "WORK_GET",
      what: "Show one task, with its tests' last results, revisions, children and receipts.",
      whenToUse: "you need a task's details, or want to know why it is not done.",
      args: {
        task_id: taskId,
        receipts: z.int().min(0).max(100).default(100).describe("how many of its latest receipts"),
        events: z
          .int()
          .min(0)
          .max(1000)
          .default(0)
          .describe("how many of its latest leases, verdicts and changes"),
      },
      example: EXAMPLE_TASK,
      tests: ["the task.", "expect task.state != null"],
      effect: "read",
      access: "lease",
      routes: ["GET /api/work/task/:task_id"],
      async run({ task_id, ...wanted }, { caller, isDelegated }) {
        await recoverLandings(services);
        await reclaimExpired(ledger);
        const task = await requireTask(db, task_id);
        if (caller.task && caller.task !== task_id && caller.task !== task.parent_task)
          throw noSuchTask(task_id);
        // As a test, this row runs as the creator, but its output goes to the worker.
        const showsHidden = isAuthor(caller, task) && !isDelegated;
        const revisions = await db
          .selectFrom("task_revisions")
          .selectAll()
          .where("task_id", "=", task_id)
          .orderBy("revision")
          .execute();
        const latestReceipts = db
          .selectFrom("receipts")
          .selectAll()
          .where("task", "=", task_id)
          .orderBy("first_seq", "desc")
          .limit(wanted.receipts);
        const receipts = wanted.receipts > 0 ? await latestReceipts.execute() : [];
        const repairs = await repairsOf(db, task_id);
        const submission = task.submission ? await findReceipt(db, task.submission) : undefined;
        const detail: TaskDetail = {
          ...taskView(task, showsHidden),
          blocked_by: await blockersOf(db, task_id),
          yours: isAuthor(caller, task),
          evidence: task.evidence === null ? null : parseStored<JsonObject>(task.evidence),
          submission: submission ? { receipt: submission.id, state: submission.state } : null,
          state_hash: stateHashOf(task, repairs),
          dependents_hash: isAuthor(caller, task) ? await dependentsHashOf(db, task_id) : undefined,
        };
        return {
          task: detail,
          revisions: revisions.map(({ revision, at, receipt, spec }) => ({
            revision,
            at,
            receipt,
            // A test that is hidden now may not have been then.
            ...(showsHidden ? specView(specOf({ spec }), true) : { objective: specOf({ spec }).objective }),
          })),
          children: (await childrenOf(db, task_id)).map(summaryOf),
          open_repairs: repairs.map(summaryOf),
          receipts: receipts.reverse().map(receiptSummary),
          events: wanted.events > 0 ? await eventsOf(db, task_id, wanted.events) : undefined,
        };
      },
    }),
  ];
}
