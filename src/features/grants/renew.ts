import { z } from "zod";
import { denyCallsOfDeadTokens } from "../../kernel/authority/held-calls.js";
import { newSecret, revokeToken } from "../../kernel/authority/tokens.js";
import { Change, capability } from "../../kernel/capability.js";
import { sha256 } from "../../kernel/hash.js";
import type { Limits } from "../../kernel/limits.js";
import type { Database } from "../../kernel/store/store.js";
import type { Services } from "../../services.js";
import { now, secondsFromNow } from "../../util/time.js";
import { oauthError } from "./protocol.js";
import type { GrantRecord } from "./tables.js";

/** A grant's refresh tokens all start alike, so a spent one is known for the grant's without being kept. */
const FAMILY_CHARS = 24;
const IDLE_SECONDS = 90 * 24 * 60 * 60;
/** Of each kind, for one grant. Agents that refresh at the same moment each keep their own. */
const KEPT_SECRETS = 100;

export const familyHashOf = (secret: string): string => sha256(secret.slice(0, FAMILY_CHARS));

type Issued = { access_token: string; token_type: "Bearer"; expires_in: number; refresh_token: string };
export type Renewal = Issued | { ended: string };

export const grantRenew = ({ ledger, limits }: Pick<Services, "ledger" | "limits">) =>
  capability({
    ontology: "sessions",
    tier: "deep",
    sensitive: true,
    key: "GRANT_RENEW",
    what: "Trade a grant's code or refresh token for new secrets. One that was spent ends the grant.",
    whenToUse: "an MCP client that logged in asks at /oauth/token, which calls this as the grant's token.",
    args: { secret: z.string().describe("the code, or a refresh token") },
    example: "gt_from-the-client",
    tests: ["an access token and a refresh token, or why the grant has ended."],
    effect: "write",
    secret: ["secret", "access_token", "refresh_token"],
    run: ({ secret }, { caller }) =>
      new Change(async (transaction): Promise<Renewal> => {
        const { db } = transaction;
        // The update changes nothing, but makes one grant's renewals take turns, on any node.
        const grant = await db
          .updateTable("grants")
          .set({ token: caller.actor })
          .where("token", "=", caller.actor)
          .returningAll()
          .executeTakeFirst();
        const isCode = grant?.code_hash === sha256(secret);
        if (!grant || !(isCode || grant.family_hash === familyHashOf(secret)))
          throw oauthError("invalid_grant", "That is not a secret of the caller's grant.");
        const usableUntil = await usableUntilOf(db, grant);
        const family = isCode ? await spendCode(db, grant) : await spendRefreshToken(db, secret, limits);
        if (family) return issue(db, { ...grant, family, usableUntil }, limits);
        await revokeToken(transaction, grant.token);
        await denyCallsOfDeadTokens(ledger, transaction);
        const cause = isCode ? "The code was used twice" : "The refresh token was spent, or had expired";
        return { ended: `${cause}. Someone else may have it, so the grant has been revoked.` };
      }),
  });

/** When the last thing that could renew the grant expires: its newest refresh token, or at first its code. */
async function usableUntilOf(db: Database, { token, code_expires_at }: GrantRecord): Promise<string> {
  const { last } = await db
    .selectFrom("refresh_secrets")
    .select(db.fn.max<string | null>("expires_at").as("last"))
    .where("token", "=", token)
    .executeTakeFirstOrThrow();
  return last ?? code_expires_at;
}

/** Starts the family of refresh tokens, unless the code has done that already. */
async function spendCode(db: Database, grant: GrantRecord): Promise<string | undefined> {
  if (grant.family_hash !== null) return undefined;
  const family = newSecret().slice(0, FAMILY_CHARS);
  await db
    .updateTable("grants")
    .set({ family_hash: familyHashOf(family) })
    .where("token", "=", grant.token)
    .execute();
  return family;
}

/** From its first use it works a little longer, for parallel agents and for an answer that was lost. */
async function spendRefreshToken(db: Database, secret: string, limits: Limits): Promise<string | undefined> {
  const hash = sha256(secret);
  const live = await db
    .selectFrom("refresh_secrets")
    .select("expires_at")
    .where("hash", "=", hash)
    .where("expires_at", ">", now())
    .executeTakeFirst();
  if (!live) return undefined;
  const expires_at = secondsFromNow(limits.refresh_grace_seconds);
  if (expires_at < live.expires_at)
    await db.updateTable("refresh_secrets").set({ expires_at }).where("hash", "=", hash).execute();
  return secret.slice(0, FAMILY_CHARS);
}

async function issue(
  db: Database,
  { token, audience, family, usableUntil }: GrantRecord & { family: string; usableUntil: string },
  limits: Limits,
): Promise<Issued> {
  const [access_token, refresh_token] = [newSecret(), family + newSecret().slice(FAMILY_CHARS)];
  const expires_in = limits.access_token_seconds;
  const makeRoom = (table: "access_secrets" | "refresh_secrets", expiry: "<=" | ">", time: string) => {
    const kept = db
      .selectFrom(table)
      .select("hash")
      .where("token", "=", token)
      .where("expires_at", expiry, time)
      .orderBy("expires_at", "desc")
      .limit(KEPT_SECRETS - 1);
    return db
      .deleteFrom(table)
      .where("token", "=", token)
      .where("expires_at", expiry, time)
      .where("hash", "not in", kept)
      .execute();
  };
  await makeRoom("access_secrets", ">", "");
  // Spent ones expire first, so they are counted apart, or those that nobody ever used would push them out.
  const graceEnds = secondsFromNow(limits.refresh_grace_seconds);
  await makeRoom("refresh_secrets", "<=", graceEnds);
  await makeRoom("refresh_secrets", ">", graceEnds);
  await db
    .insertInto("access_secrets")
    .values({ hash: sha256(access_token), token, audience, expires_at: secondsFromNow(expires_in) })
    .execute();
  const expires_at = secondsFromNow(IDLE_SECONDS);
  await db
    .insertInto("refresh_secrets")
    .values({ hash: sha256(refresh_token), token, expires_at })
    .execute();
  // A grant that its client has forgotten ends, with all beneath it. An expiry that someone has chosen stays.
  await db
    .updateTable("tokens")
    .set({ expires_at })
    .where("id", "=", token)
    .where("expires_at", "=", usableUntil)
    .execute();
  return { access_token, token_type: "Bearer", expires_in, refresh_token };
}
