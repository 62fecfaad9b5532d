import { existsSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import type { Context } from "../../doors/cli/command.js";
import { counted } from "../../doors/cli/text.js";
import { isWithin } from "../../executor/is-within.js";
import { GrammarError } from "../../kernel/errors.js";
import { Computers } from "./computers.js";
import { checkNotify, Notifier } from "./notifier.js";
import { disown } from "./ownership.js";
import { Queue } from "./queue.js";
import { LiveTable } from "./report/live-table.js";
import { type Plan, Run } from "./run.js";
import { ServerLink } from "./server-link.js";
import { cleanUpDeadRuns, heldFiles } from "./task-folder.js";
import { unlessAborted } from "./waiting.js";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
/** Time for the last output to leave, after which a request that nobody waits for must not hold the process. */
const LINGER_MS = 1000;

export async function startRun(context: Context, plan: Plan): Promise<void> {
  const { settings } = context;
  for (const folder of plan.branch ? [tmpdir()] : [tmpdir(), plan.cwd]) refuseInside(settings.data, folder);
  const server = await ServerLink.open(settings);
  try {
    await server.check();
    if (plan.notify) await checkNotify(server, plan.notify);
    await runQueue(context, new Run(plan, server, await Computers.open(settings, server, plan), settings));
  } finally {
    await server.close();
    setTimeout(() => process.exit(), LINGER_MS).unref();
  }
}

async function runQueue({ output, commandLine }: Context, run: Run): Promise<void> {
  const table = new LiveTable(output);
  run.onEvent = (entry) => table.add(entry);
  run.onUsage = (task, usage) => table.setUsage(task, usage);
  for (const signal of SIGNALS) {
    const fix = "Start it again, and it goes on with the unfinished work.";
    process.on(signal, () =>
      run.stop(new GrammarError("unavailable", `The run was interrupted by ${signal}.`, fix), "interrupted"),
    );
  }
  const { command, parallel, agent, branch } = run.plan;
  run.record({ type: "run_started", pid: process.pid, command, parallel, agent, branch });
  const notifier = new Notifier(run);
  await unlessAborted(notifier.notifyOfStuckTasks(), run.signal);
  await unlessAborted(cleanUpDeadRuns(run), run.deadline).catch((error) => run.stop(error));
  await new Queue(run, notifier).work();

  const { outcome = "finished", error } = run.stopped ?? {};
  const states = new Map(
    run.events.flatMap((event) => (event.type === "task_ended" ? [[event.task_id, event.state]] : [])),
  );
  const tasksIn = (wanted: string): string[] => [...states.keys()].filter((id) => states.get(id) === wanted);
  const [accepted, needs_owner] = [tasksIn("completed"), tasksIn("needs_owner")];
  const summary = `${counted(accepted.length, "task")} accepted, ${needs_owner.length} for the owner.`;
  void notifier.notifyOfStuckTasks();
  const notice = `The run ${outcome === "interrupted" ? "ended" : outcome}: ${summary} ${error?.message ?? ""}`;
  await unlessAborted(notifier.send(notice.trim()), run.deadline);
  run.record({ type: "run_ended", outcome, reason: error?.message });
  // Leases that the server never took back are left for the next run.
  if (heldFiles(run.folder).length === 0) disown(run.folder);
  table.close();
  output.report(
    { run: run.id, outcome, accepted, needs_owner, usage: run.budget.used, folder: run.folder },
    () => `${summary} For the whole story: ${commandLine("work", "report")}`,
    error,
  );
}

function refuseInside(data: string, folder: string): void {
  if (!existsSync(data) || !existsSync(folder)) return;
  if (!isWithin(realpathSync(data), realpathSync(folder))) return;
  throw new GrammarError(
    "bad_request",
    `The command would work in ${folder}, inside the data folder, which holds the owner key.`,
    "Start the run from the project's folder, and keep TMPDIR outside the data folder.",
  );
}
