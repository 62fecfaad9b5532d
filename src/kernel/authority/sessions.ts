import { randomBytes } from "node:crypto";
import { now, secondsFromNow } from "../../util/time.js";
import { OWNER_ACTOR } from "../caller.js";
import { sha256 } from "../hash.js";
import type { Schema } from "../store/schema.js";
import type { Database } from "../store/store.js";
import { type OwnerKey, sameSecret } from "./owner.js";

/**
 * @reference format Browser sessions
 * | | A token's | The owner's |
 * |---|---|---|
 * | A link works once, when its page's button is pressed | Within three days | Within five minutes |
 * | A session lasts | 90 days | A week |
 *
 * Without a link, paste the credential on the sign-in page, which sends it to `POST /api/session`.
 * `DELETE /api/session` signs out. A token has one unused link and 20 sessions, and a new one ends the oldest. A
 * session also ends with its token, or when the owner key is rotated.
 *
 * A token makes links and ends sessions for itself and those beneath it, from a session or with `row:SESSION_LINK` or
 * `row:SESSION_REVOKE`. A lease, an invitation, a client's OAuth login, a machine's token and their children cannot
 * sign in. Pages' reads leave no receipt and count against no limit, so a token with `uses` or `rate` needs a link from
 * the owner.
 *
 * Browsers send a cookie to every port of a host, so a session needs both its signed cookie (`HttpOnly`,
 * `SameSite=Strict`) and the `proof` that signing in answers with. The pages' script keeps that in local storage and
 * sends it as `x-session-proof`.
 */

type Kind = Schema["sessions"]["kind"];

const DAY = 24 * 60 * 60;
/** The owner can make another at any time. A colleague's link waits in a chat, and each new one must be asked for. */
const LIFETIME_SECONDS: Record<"owner" | "token", Record<Kind, number>> = {
  owner: { link: 5 * 60, session: 7 * DAY },
  token: { link: 3 * DAY, session: 90 * DAY },
};
/** For one token. A new link cancels the last, which may have gone to the wrong person. */
const MOST_KEPT: Record<Kind, number> = { link: 1, session: 20 };

/**
 * Browser sessions, and the one-time links that start them. Each stands for the owner or for one token, whose id it
 * carries. It is signed, so a row planted or edited in the database is worthless, and stored, so it can be ended.
 */
export class Sessions {
  constructor(private readonly ownerKey: OwnerKey) {}

  async issue(db: Database, kind: Kind, actor: string): Promise<{ value: string; expires_at: string }> {
    const isOwners = actor === OWNER_ACTOR;
    const value = this.signed(kind, randomBytes(24).toString("base64url") + (isOwners ? "" : `.${actor}`));
    const expires_at = secondsFromNow(LIFETIME_SECONDS[isOwners ? "owner" : "token"][kind]);
    await db.deleteFrom("sessions").where("expires_at", "<", now()).execute();
    const hash = sha256(value);
    await db.insertInto("sessions").values({ hash, actor, kind, expires_at }).execute();
    if (!isOwners) {
      const kept = db
        .selectFrom("sessions")
        .select("hash")
        .where((where) => where.and({ actor, kind }))
        .orderBy((where) => where("hash", "=", hash), "desc")
        .orderBy("expires_at", "desc")
        .limit(MOST_KEPT[kind]);
      await db
        .deleteFrom("sessions")
        .where((where) => where.and({ actor, kind }))
        .where("hash", "not in", kept)
        .execute();
    }
    return { value, expires_at };
  }

  /** Whom it stands for, if it is valid. */
  async actorOf(db: Database, kind: Kind, value: string): Promise<string | undefined> {
    const claim = value.split(".").slice(0, -1);
    if (!sameSecret(value, this.signed(kind, claim.join(".")))) return undefined;
    const stored = await db
      .selectFrom("sessions")
      .select("expires_at")
      .where("hash", "=", sha256(value))
      .executeTakeFirst();
    return stored && stored.expires_at > now() ? (claim[1] ?? OWNER_ACTOR) : undefined;
  }

  /**
   * A browser sends a cookie to every port of a host, so a session has a second half, which it keeps where only
   * this origin's script can read it. Nothing but the start of a session may give it out.
   */
  proofOf(session: string): string {
    return this.ownerKey.sign(`proof ${session}`);
  }

  async provenActorOf(db: Database, session: string, proof: string): Promise<string | undefined> {
    return sameSecret(proof, this.proofOf(session)) ? this.actorOf(db, "session", session) : undefined;
  }

  /** True for the one caller that ended it. */
  async end(db: Database, value: string): Promise<boolean> {
    return (
      (await db
        .deleteFrom("sessions")
        .where("hash", "=", sha256(value))
        .returning("hash")
        .executeTakeFirst()) !== undefined
    );
  }

  /** Ends its sessions and its unused link, and says how many that was. */
  async endAllOf(db: Database, actor: string): Promise<number> {
    const live = db.deleteFrom("sessions").where("actor", "=", actor).where("expires_at", ">", now());
    return (await live.returning("hash").execute()).length;
  }

  private signed(kind: Kind, claim: string): string {
    return `${claim}.${this.ownerKey.sign(`${kind} ${claim}`)}`;
  }
}
