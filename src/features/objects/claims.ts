import type { Caller } from "../../kernel/caller.js";
import type { ClaimRecord } from "../../kernel/store/schema.js";
import type { Database } from "../../kernel/store/store.js";
import { now } from "../../util/time.js";

export type Claim = Omit<ClaimRecord, "path">;

/** Every answer about an object carries its claims, so they must not crowd out its content. */
const MOST_SHOWN = 20;

export function claimsOn(db: Database, path: string): Promise<Claim[]> {
  return db
    .selectFrom("claims")
    .select(["holder", "actor", "expires_at"])
    .where("path", "=", path)
    .where("expires_at", ">", now())
    .orderBy("expires_at", "desc")
    .limit(MOST_SHOWN)
    .execute();
}

export function liveClaims(db: Database): Promise<ClaimRecord[]> {
  return db
    .selectFrom("claims")
    .selectAll()
    .where("expires_at", ">", now())
    .orderBy("path")
    .orderBy("actor")
    .orderBy("holder")
    .execute();
}

export async function forgetExpiredClaims(db: Database): Promise<void> {
  await db.deleteFrom("claims").where("expires_at", "<=", now()).execute();
}

/** Claiming again renews. */
export async function putClaim(db: Database, claim: ClaimRecord): Promise<void> {
  await db
    .insertInto("claims")
    .values(claim)
    .onConflict((conflict) =>
      conflict.columns(["path", "actor", "holder"]).doUpdateSet({ expires_at: claim.expires_at }),
    )
    .execute();
}

/** A token releases only what it claimed. The owner may name any holder. */
export async function releaseClaims(
  db: Database,
  path: string,
  caller: Caller,
  holder: string | undefined,
): Promise<boolean> {
  let release = db.deleteFrom("claims").where("path", "=", path).where("expires_at", ">", now());
  if (holder) release = release.where("holder", "=", holder);
  if (!holder || caller.kind !== "owner") release = release.where("actor", "=", caller.actor);
  return (await release.returning("path").executeTakeFirst()) !== undefined;
}
