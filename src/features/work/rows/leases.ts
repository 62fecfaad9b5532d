import { z } from "zod";
import { requireOwner } from "../../../kernel/caller.js";
import { type Capability, type Change, capability, Overtaken } from "../../../kernel/capability.js";
import type { CallContext } from "../../../kernel/context.js";
import { badArgument } from "../../../kernel/dispatch/bind.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { JsonObject } from "../../../kernel/json.js";
import type { Services } from "../../../services.js";
import { recordFailure } from "../graph.js";
import { type LeaseGit, openTarget, recoverLandings } from "../landing/state.js";
import { extendLease, heldTask, leaseNext, leaseOf, reclaimExpired } from "../leases.js";
import { countQueues, machinesInUse, openNextQueue } from "../queues.js";
import { words } from "../spec.js";
import { TaskWriter } from "../store.js";
import type { TaskRecord, TaskState } from "../tables.js";
import { type Task, taskView } from "../views.js";
import { EXAMPLE_TASK, HELD_TASK, WORK } from "./common.js";

type LeaseOffer =
  | { task: Task; lease_token: string; lease_expires_at: string | null; git?: LeaseGit }
  | { task: null; others_working: boolean; machines_away?: string[] };

type LeaseState = { task_id: string; state: TaskState; lease_expires_at: string | null };

const ttl = z
  .int()
  .min(1)
  .max(24 * 60 * 60);

const ON_A_LEASE = {
  ...WORK,
  effect: "write",
  access: "lease",
  secret: ["lease_token"],
} satisfies Partial<Capability>;
const EXAMPLE = `${EXAMPLE_TASK}|gt_from-your-lease`;

export function leaseRows(services: Services) {
  const { ledger, executors } = services;
  async function onHeldTask<More extends JsonObject = Record<never, never>>(
    { task_id, lease_token }: { task_id: string; lease_token?: string },
    context: CallContext,
    work: (writer: TaskWriter, task: TaskRecord) => Promise<More> | Promise<void>,
  ): Promise<Change<LeaseState & More>> {
    const lease = await leaseOf(ledger.store.db, context.caller, lease_token);
    return TaskWriter.change(ledger, async (writer) => {
      const task = await heldTask(writer.db, task_id, lease);
      context.tieToTask(task_id);
      const more = await work(writer, task);
      return { task_id, state: task.state, lease_expires_at: task.lease_expires_at, ...(more as More) };
    });
  }

  const isForServerOnly = async (machines?: string[]): Promise<boolean> =>
    machines ? machines.length === 1 && machines[0] === "" : (await executors.names()).length === 0;

  return [
    capability({
      ...WORK,
      key: "WORK_LEASE",
      what: "Lease the next task, which the server chooses.",
      whenToUse: "you are ready for work. A task of null means that none is ready now.",
      args: {
        agent: words(200).optional().describe("your name, for the record"),
        ttl: ttl.default(900).describe("seconds until the lease expires without a heartbeat"),
        branch: words(200).optional().describe("the git branch that the work is to land on, as a commit"),
        keep_green: z
          .boolean()
          .optional()
          .describe("with branch, rerun the tests of what landed there before; only the owner may say false"),
        machines: z
          .array(z.string().max(200))
          .max(1000)
          .optional()
          .describe('only tasks of these machines, where "" is the server; by default any task'),
      },
      example: "worker-1|600",
      tests: ["the task and its lease_token, or a task of null."],
      effect: "write",
      secret: ["lease_token"],
      routes: ["POST /api/work/lease"],
      async run({ agent, ttl, branch, keep_green, machines }, context) {
        const { caller, tieToTask } = context;
        if (caller.task)
          throw new GrammarError(
            "scope_mismatch",
            "A lease cannot take another task.",
            "Lease with your own token.",
          );
        if (keep_green && !branch) throw badArgument("keep_green", "goes with branch");
        if (branch && keep_green === false)
          requireOwner(caller, "let work break the tasks that landed before it");
        if (branch && !branch.startsWith("grammar/"))
          requireOwner(caller, "land work on a branch outside grammar/");
        await recoverLandings(services);
        await reclaimExpired(ledger);
        const { db } = ledger.store;
        const wanted = machines
          ? [...new Set(machines)].map((name) => name || null)
          : await machinesInUse(db);
        const { queue, away } = await openNextQueue(services, wanted, branch, context.signal);
        // A branch that cannot be used is refused at once, and not when the first task comes.
        if (branch && !queue && (await isForServerOnly(machines)))
          await openTarget(await executors.on(), branch, context.signal);
        return TaskWriter.change(ledger, async (writer): Promise<LeaseOffer> => {
          const target = branch ? { branch, keep_green: keep_green ?? true } : undefined;
          const leased =
            queue && (await leaseNext(writer, caller, agent ?? caller.actor, ttl, queue.machine, target));
          if (!leased) {
            const queues = (await countQueues(writer.db)).filter(({ machine }) => wanted.includes(machine));
            if (queues.some(({ machine, ready }) => ready > 0 && !away.includes(machine ?? "")))
              throw new Overtaken();
            const others_working = away.length > 0 || queues.some(({ leased }) => leased > 0);
            return { task: null, others_working, machines_away: away.length > 0 ? away : undefined };
          }
          const { task, secret } = leased;
          await queue.define?.(writer, task);
          tieToTask(task.task_id);
          return {
            task: taskView(task, false),
            lease_token: secret,
            lease_expires_at: task.lease_expires_at,
            git: queue.git,
          };
        });
      },
    }),
    capability({
      ...ON_A_LEASE,
      key: "WORK_HEARTBEAT",
      what: "Extend your lease on a task.",
      whenToUse: "you are still working, and lease_expires_at is getting near.",
      args: { ...HELD_TASK, ttl: ttl.optional().describe("seconds from now; by default the lease's own") },
      example: EXAMPLE,
      tests: ["the new expiry.", "expect lease_expires_at != null"],
      routes: ["POST /api/work/task/:task_id/heartbeat"],
      run: (args, context) =>
        onHeldTask(args, context, (writer, task) => extendLease(writer, task, args.ttl)),
    }),
    capability({
      ...ON_A_LEASE,
      key: "WORK_RELEASE",
      what: "Give a leased task back, without counting an attempt.",
      whenToUse: "you must stop, and have found nothing wrong. If you have, use WORK_FAIL.",
      args: {
        ...HELD_TASK,
        needs_owner: words(2000).optional().describe("why the owner must look before anyone tries again"),
      },
      example: EXAMPLE,
      tests: ["the task's state.", "expect state != 'leased'"],
      routes: ["POST /api/work/task/:task_id/release"],
      run: ({ needs_owner: reason, ...held }, context) =>
        onHeldTask(held, context, (writer, task) =>
          reason ? writer.setState(task, "needs_owner", { reason }) : writer.setState(task, "open"),
        ),
    }),
    capability({
      ...ON_A_LEASE,
      key: "WORK_FAIL",
      what: "Report why a leased task cannot be done. The lease ends, and the failure becomes a child task.",
      whenToUse: "something must be mended first, and you cannot mend it.",
      args: {
        ...HELD_TASK,
        failure_class: words(200).describe("the kind of failure"),
        layer: words(200).describe("the part that let it happen"),
        invariant: words(1000).describe("what should have been true"),
        note: z.string().max(20_000).optional().describe("what the next worker should know"),
      },
      example: `${EXAMPLE}|missing_dependency|build|the lockfile installs cleanly`,
      tests: ["the child task's id.", "expect state != 'leased'"],
      routes: ["POST /api/work/task/:task_id/fail"],
      run: ({ failure_class, layer, invariant, note, ...held }, context) =>
        onHeldTask(held, context, async (writer, task) => {
          const [child = null] = await recordFailure(
            writer,
            task,
            [{ failure: { failure_class, layer, invariant }, note }],
            context.receipt,
          );
          if (task.state === "leased") await writer.setState(task, "open");
          return { failure_task: child };
        }),
    }),
  ];
}
