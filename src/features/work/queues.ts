import { sql } from "kysely";
import { GrammarError } from "../../kernel/errors.js";
import type { Database } from "../../kernel/store/store.js";
import type { Services } from "../../services.js";
import { prepareDefinition } from "./definition/workspace.js";
import { type LeaseGit, openTarget, recoverLandings } from "./landing/state.js";
import { nextReady } from "./leases.js";
import { isMachineAway, unlessAway } from "./machines.js";

/** The unfinished tasks of one computer. `machine` is null for the server's own. */
export type Queue = { machine: string | null } & Record<"unfinished" | "ready" | "leased", number>;

export async function countQueues(db: Database): Promise<Queue[]> {
  return db
    .selectFrom("tasks")
    .select([
      "machine",
      db.fn.countAll<number>().as("unfinished"),
      sql<number>`count(case when ready = 1 then 1 end)`.as("ready"),
      sql<number>`count(case when state = 'leased' then 1 end)`.as("leased"),
    ])
    .where("state", "in", ["open", "leased", "repair_required", "needs_owner"])
    .groupBy("machine")
    .execute();
}

export type QueueState = Queue & { state: "connected" | "away" | "removed" };

/** The server's queue, and then each machine's. */
export async function describeQueues({ executors, store }: Services): Promise<QueueState[]> {
  const counted = await countQueues(store.db);
  const joined = await executors.names();
  const stateOf = async (machine: string | null): Promise<QueueState["state"]> => {
    if (machine && !joined.includes(machine)) return "removed";
    return (await executors.on(machine).catch(unlessAway)) ? "connected" : "away";
  };
  const machines = new Set([null, ...joined, ...counted.map(({ machine }) => machine)]);
  return Promise.all(
    [...machines].map(async (machine) => ({
      ...{ machine, unfinished: 0, ready: 0, leased: 0 },
      ...counted.find((queue) => queue.machine === machine),
      state: await stateOf(machine),
    })),
  );
}

/** The server's own computer, and each machine that has an open or a leased task. */
export async function machinesInUse(db: Database): Promise<(string | null)[]> {
  const named = await db
    .selectFrom("tasks")
    .select("machine")
    .distinct()
    .where("machine", "is not", null)
    .where("state", "in", ["open", "leased"])
    .execute();
  return [null, ...named.map(({ machine }) => machine)];
}

/** All that a lease needs from the task's computer, fetched before its transaction. */
type OpenQueue = {
  machine: string | null;
  git?: LeaseGit;
  define?: Awaited<ReturnType<typeof prepareDefinition>>;
};

/**
 * Opens the queue, among these, whose task is next. A machine that cannot serve holds up no other computer's tasks:
 * one that is away is listed, and any other fault is thrown only if nothing else is ready.
 */
export async function openNextQueue(
  services: Services,
  machines: (string | null)[],
  branch: string | undefined,
  signal: AbortSignal,
): Promise<{ queue?: OpenQueue; away: string[] }> {
  const { executors, store } = services;
  const heads = (await Promise.all(machines.map((machine) => nextReady(store.db, machine))))
    .flatMap((task) => task ?? [])
    .sort((one, other) => one.priority - other.priority || one.seq - other.seq);
  const away: string[] = [];
  let fault: GrammarError | undefined;
  for (const head of heads) {
    const { machine } = head;
    try {
      const executor = await executors.on(machine);
      // Its next task may be one that has landed already.
      if (machine) await recoverLandings(services, machine);
      const queue = branch
        ? { machine, git: await openTarget(executor, branch, signal) }
        : { machine, define: await prepareDefinition(executors, store.db, head) };
      return { queue, away };
    } catch (error) {
      if (!machine || !(error instanceof GrammarError)) throw error;
      if (isMachineAway(error)) away.push(machine);
      else fault ??= error;
    }
  }
  if (fault) throw fault;
  return { away };
}
