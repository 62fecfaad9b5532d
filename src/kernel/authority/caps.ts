import { sql } from "kysely";
import { now } from "../../util/time.js";
import { GrammarError } from "../errors.js";
import type { LimitName, Limits } from "../limits.js";
import type { TokenRecord } from "../store/schema.js";
import type { Database } from "../store/store.js";
import type { Token } from "./token.js";

/** Children and waiting calls beyond a token's uses could never run. A few are allowed, since some will go unused. */
const WITH_FEW_USES = 10;

/** Call it once the token is stored or revived. Leases are left out: each belongs to a task, and ends with it. */
export async function checkLiveChildren(db: Database, { chain }: Token, limits: Limits): Promise<void> {
  const ancestors = chain.slice(0, -1);
  const [root] = ancestors;
  if (!root) return;
  await lock(db, root);
  const { rows } = await sql<{ lineage: string }>`
    with recursive live (id, lineage, task) as (
      select id, lineage, task from tokens where id = ${root.id}
      union all
      select child.id, child.lineage, child.task from tokens child join live on child.parent = live.id
      where child.revoked_at is null and (child.expires_at is null or child.expires_at > ${now()})
    )
    select lineage from live where task is null`.execute(db);
  const fix = "Revoke one that is no longer needed with TOKEN_REVOKE";
  for (const ancestor of ancestors) {
    const count = rows.filter(({ lineage }) => lineage.includes(`${ancestor.id} `)).length;
    checkCap(ancestor, count, limits, "children_per_token", "live tokens beneath it", fix);
  }
}

/** Call it in the transaction that is about to record one more. */
export async function checkPendingCalls(db: Database, { chain }: Token, limits: Limits): Promise<void> {
  await lock(db, chain[0] as TokenRecord);
  const pending = await db
    .selectFrom("receipts")
    .innerJoin("tokens", "tokens.id", "receipts.actor")
    .select("tokens.lineage")
    .where("receipts.expires_at", ">", now())
    .execute();
  const fix = "Wait for the owner to decide them, with RECEIPT_WAIT";
  for (const token of chain) {
    const count = pending.filter(({ lineage }) => lineage.includes(token.id)).length + 1;
    checkCap(token, count, limits, "pending_calls_per_token", "calls waiting for approval", fix);
  }
}

/** The update changes nothing, but makes all who count beneath this root take turns, on any node. */
async function lock(db: Database, { id, lineage }: TokenRecord): Promise<void> {
  await db.updateTable("tokens").set({ lineage }).where("id", "=", id).execute();
}

function checkCap(
  { id, uses_left }: TokenRecord,
  count: number,
  limits: Limits,
  limit: LimitName,
  counted: string,
  fix: string,
): void {
  const byUses = Math.max(uses_left ?? Number.POSITIVE_INFINITY, WITH_FEW_USES);
  const maximum = Math.min(byUses, limits[limit]);
  if (count <= maximum) return;
  const isByUses = byUses < limits[limit];
  throw new GrammarError(
    "rate_limited",
    `The token ${id} already has ${maximum} ${counted}, which is the most that ${isByUses ? "its uses allow" : `the limit ${limit} allows`}.`,
    `${fix}, or ask the owner for ${isByUses ? "more uses" : `--limit ${limit}=N`}.`,
    { limit: isByUses ? "uses" : limit, maximum },
  );
}
