import { randomBytes } from "node:crypto";
import { now, secondsFromNow } from "../../util/time.js";
import { sha256 } from "../hash.js";
import type { Schema } from "../store/schema.js";
import type { Database } from "../store/store.js";
import { type OwnerKey, sameSecret } from "./owner-key.js";

type Kind = Schema["sessions"]["kind"];

export const LIFETIME_SECONDS: Record<Kind, number> = { link: 5 * 60, session: 7 * 24 * 60 * 60 };

/**
 * The owner's browser sessions, and the one-time links that start them. Each is signed, so a row planted in the
 * database is worthless, and stored, so it can be ended.
 */
export class Sessions {
  constructor(private readonly ownerKey: OwnerKey) {}

  async issue(db: Database, kind: Kind): Promise<{ value: string; expires_at: string }> {
    const id = randomBytes(24).toString("base64url");
    const value = `${id}.${this.ownerKey.sign(`${kind} ${id}`)}`;
    const expires_at = secondsFromNow(LIFETIME_SECONDS[kind]);
    await db.deleteFrom("sessions").where("expires_at", "<", now()).execute();
    await db
      .insertInto("sessions")
      .values({ hash: sha256(value), kind, expires_at })
      .execute();
    return { value, expires_at };
  }

  async isValid(db: Database, kind: Kind, value: string): Promise<boolean> {
    const [id] = value.split(".");
    if (!sameSecret(value, `${id}.${this.ownerKey.sign(`${kind} ${id}`)}`)) return false;
    const stored = await db
      .selectFrom("sessions")
      .select("expires_at")
      .where("hash", "=", sha256(value))
      .executeTakeFirst();
    return stored !== undefined && stored.expires_at > now();
  }

  /**
   * A browser sends a cookie to every port of a host, so a session has a second half, which it keeps where only
   * this origin's script can read it. Nothing but the start of a session may give it out.
   */
  proofOf(session: string): string {
    return this.ownerKey.sign(`proof ${session}`);
  }

  async isProven(db: Database, session: string, proof: string): Promise<boolean> {
    return sameSecret(proof, this.proofOf(session)) && this.isValid(db, "session", session);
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
}
