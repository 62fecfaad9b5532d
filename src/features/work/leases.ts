import { Scope } from "../../kernel/authority/scope.js";
import type { Token } from "../../kernel/authority/token.js";
import { tokenOf } from "../../kernel/authority/token-caller.js";
import { findToken, mintToken } from "../../kernel/authority/tokens.js";
import { type Caller, OWNER_ACTOR } from "../../kernel/caller.js";
import { earliest } from "../../kernel/chores.js";
import { GrammarError } from "../../kernel/errors.js";
import type { Ledger } from "../../kernel/ledger/ledger.js";
import type { Database } from "../../kernel/store/store.js";
import { now, secondsFromNow } from "../../util/time.js";
import type { Target } from "./landing/state.js";
import { type Spec, scopeTermsOf, specOf } from "./spec.js";
import { blockersOf, isOn, requireTask, TaskWriter } from "./store.js";
import type { TaskRecord } from "./tables.js";

/** A task that keeps killing its workers must not stay at the head of the queue for ever. */
const MAX_LAPSES = 10;

export const leaseScope = (spec: Spec): Scope => new Scope(["row:WORK_GET", ...scopeTermsOf(spec)]);

export const nextReady = (db: Database, machine: string | null): Promise<TaskRecord | undefined> =>
  db
    .selectFrom("tasks")
    .selectAll()
    .where("ready", "=", 1)
    .where(isOn(machine))
    .orderBy("priority")
    .orderBy("seq")
    .limit(1)
    .executeTakeFirst();

/** Leases one computer's first ready task. Its token is minted under the task's creator, and so lends nothing more than they have. */
export async function leaseNext(
  writer: TaskWriter,
  worker: Caller,
  agent: string,
  ttl: number,
  machine: string | null,
  target?: Target,
): Promise<{ task: TaskRecord; secret: string } | undefined> {
  for (;;) {
    const task = await nextReady(writer.db, machine);
    if (!task) return undefined;
    const creator =
      task.creator === OWNER_ACTOR ? undefined : await findToken(writer.db, { id: task.creator });
    const unusable =
      creator?.refusal?.message ??
      (creator?.canMint === false ? "It cannot mint a lease's token." : undefined);
    if (unusable) {
      await writer.setState(task, "needs_owner", {
        reason: `Its creator's authority has ended. ${unusable}`,
      });
      continue;
    }
    const lease = { task: task.task_id, holder: tokenOf(worker)?.record.id };
    const { secret, token } = await mintToken(
      writer.transaction,
      { scope: leaseScope(specOf(task)), ttl, name: agent, lease },
      creator,
    );
    await writer.setState(task, "leased", {
      agent,
      lease_id: token.record.id,
      lease_ttl: ttl,
      lease_target: target ? JSON.stringify(target) : null,
      lease_expires_at: token.record.expires_at,
    });
    return { task, secret };
  }
}

/** The lease that a call presents, as an argument or as its own credential. */
export function leaseOf(
  db: Database,
  caller: Caller,
  secret: string | undefined,
): Promise<Token | undefined> {
  if (secret !== undefined) return findToken(db, { secret });
  if (caller.task) return Promise.resolve(tokenOf(caller));
  throw new GrammarError(
    "bad_arguments",
    "lease_token is missing.",
    "Send the lease_token that your lease answered with.",
    { argument: "lease_token" },
  );
}

/** The task, provided that this lease still holds it. */
export async function heldTask(db: Database, id: string, lease: Token | undefined): Promise<TaskRecord> {
  const task = await requireTask(db, id);
  const current =
    lease && task.lease_id === lease.record.id ? await findToken(db, { id: task.lease_id }) : undefined;
  if (current && !current.refusal) return task;
  const blockers = await blockersOf(db, id);
  throw new GrammarError(
    "lease_lost",
    `You do not hold the lease on ${id}, which is ${task.state}${blockers.length > 0 ? ` and waits for ${blockers.join(", ")}` : ""}.`,
    "Stop working on it, and ask for a new lease.",
    { state: task.state },
  );
}

export async function extendLease(
  writer: TaskWriter,
  task: TaskRecord,
  ttl = task.lease_ttl ?? 0,
): Promise<void> {
  const lease = (await findToken(writer.db, { id: task.lease_id ?? "" })) as Token;
  const [expires_at] = [secondsFromNow(ttl), lease.chain.at(-2)?.expires_at]
    .filter((time) => typeof time === "string")
    .sort();
  await writer.db.updateTable("tokens").set({ expires_at }).where("id", "=", lease.record.id).execute();
  await writer.update(task, { lease_ttl: ttl, lease_expires_at: expires_at });
}

/** Returns tasks whose leases have expired to the queue. With none, it writes nothing. */
export async function reclaimExpired(ledger: Ledger): Promise<void> {
  const expired = (db: Database): Promise<{ task_id: string }[]> =>
    db.selectFrom("tasks").select("task_id").where("lease_expires_at", "<=", now()).execute();
  if ((await expired(ledger.store.db)).length === 0) return;
  await TaskWriter.commit(ledger, async (writer) => {
    for (const { task_id } of await expired(writer.db)) {
      const task = await requireTask(writer.db, task_id);
      const lapses = task.lapses + 1;
      writer.note(task_id, "lease_expired", { agent: task.agent });
      if (lapses < MAX_LAPSES) await writer.setState(task, "open", { lapses });
      else
        await writer.setState(task, "needs_owner", { lapses, reason: `Its lease expired ${lapses} times.` });
    }
  });
}

/** Returns tasks to the queue whose lease token was revoked before it expired, such as with its worker's token. */
export async function reclaimRevoked(ledger: Ledger): Promise<void> {
  const { store } = ledger;
  for (const { task_id, lease_id } of await store.db
    .selectFrom("tasks")
    .select(["task_id", "lease_id"])
    .where("state", "=", "leased")
    .execute()) {
    if (!(await findToken(store.db, { id: lease_id ?? "" }))?.refusal) continue;
    await TaskWriter.commit(ledger, async (writer) => {
      const task = await requireTask(writer.db, task_id);
      if (task.lease_id === lease_id && (task.lease_expires_at ?? "") > now())
        await writer.setState(task, "open");
    });
  }
}

/** When the first lease ends, unless it is renewed. */
export async function nextLapse(db: Database): Promise<number | undefined> {
  const leased = db
    .selectFrom("tasks")
    .select(["lease_id", "lease_expires_at"])
    .where("state", "=", "leased");
  const times: (string | null | undefined)[] = [];
  for (const { lease_id, lease_expires_at } of await leased.execute())
    times.push(lease_expires_at, (await findToken(db, { id: lease_id ?? "" }))?.endsAt);
  return earliest(times);
}
