import { createHmac, timingSafeEqual } from "node:crypto";
import { sha256 } from "../hash.js";
import type { KeySource } from "../host/host.js";

/** How long another process's rotation can go unseen. */
const REREAD_MS = 1000;
export const UNGUESSABLE_CHARS = 24;

/** Compares digests in constant time, so that neither a secret's length nor its start can be learned. */
export const sameSecret = (first: string, second: string): boolean =>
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
