import { createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import { now, secondsFromNow } from "../../util/time.js";
import { sha256 } from "../hash.js";
import type { KeySource } from "../host/host.js";
import type { Schema } from "../store/schema.js";
import type { Database } from "../store/store.js";

/** How long another process's rotation can go unseen. */
const REREAD_MS = 1000;
export const UNGUESSABLE_CHARS = 24;

/** Compares digests in constant time, so that neither a secret's length nor its start can be learned. */
const sameSecret = (first: string, second: string): boolean =>
  timingSafeEqual(Buffer.from(sha256(first)), Buffer.from(sha256(second)));

export class OwnerKey {
  private cached = { key: "", at: Number.NEGATIVE_INFINITY };

  constructor(private readonly source: KeySource) {}

  matches(text: string): boolean {
    return sameSecret(text, this.key);
  }

  /** A key that someone chose may be short enough to find by trying. */
  get isGuessable(): boolean {
    return this.key.length < UNGUESSABLE_CHARS;
  }

  /** What is signed stops being valid when the key is rotated. */
  sign(text: string): string {
    return createHmac("sha256", this.key).update(text).digest("base64url");
  }

  rotate(): string {
    this.source.finishRotation(this.source.read()[0]);
    this.source.beginRotation();
    this.cached = { key: this.source.read()[0], at: performance.now() };
    this.source.finishRotation(this.cached.key);
    return this.cached.key;
  }

  private get key(): string {
    if (performance.now() - this.cached.at > REREAD_MS)
      this.cached = { key: this.source.read()[0], at: performance.now() };
    return this.cached.key;
  }
}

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
