import { randomBytes } from "node:crypto";
import { appendFileSync, statfsSync, statSync, truncateSync } from "node:fs";
import { dirname } from "node:path";
import { errorCode, GrammarError } from "../../../kernel/errors.js";
import type { Disk } from "../../../kernel/store/store.js";

const MB = 1024 * 1024;
/** The room that a commit is given, which is what the write-ahead log holds between checkpoints. */
const COMMIT_BYTES = 4 * MB;
/** Pruning rewrites a payload's pages through the log, so the reserve must hold the largest. */
const LARGEST_BYTES = 64 * MB;
/** With this much free, nothing else needs to be measured. */
const PLENTY_BYTES = 2 * LARGEST_BYTES;
/** For the small files beside the database, such as the address of a server that is starting. */
const LEFT_FREE_BYTES = MB / 4;
const RESIZE_EVERY_MS = 1000;

const sizeOf = (file: string): number => statSync(file, { throwIfNoEntry: false })?.size ?? 0;

/**
 * A file that holds space for the database, whoever fills the disk. When the disk is nearly full, the space is
 * released for one commit at a time and then taken back, so that another program cannot take it meanwhile.
 */
export class Reserve implements Disk {
  private readonly file: string;
  private isLow = false;
  private resizedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly database: string,
    /** What pruning has freed inside the database's file, which never shrinks. */
    private readonly reusableBytes: () => number,
  ) {
    this.file = `${database}-reserve`;
  }

  isFull(): boolean {
    return this.isLow && this.measure();
  }

  measure(): boolean {
    const free = this.freeBytes();
    if (!this.isLow) return false;
    const room = free + sizeOf(this.file);
    return room < COMMIT_BYTES || room + this.reusableBytes() < this.wantedBytes() + COMMIT_BYTES;
  }

  refusal(): GrammarError {
    return new GrammarError(
      "unavailable",
      "The server's disk is full, so it takes no calls that it would have to record.",
      "The owner can free space on the disk, or run `grammar audit prune`. `grammar token revoke` works too.",
      { disk_full: true },
    );
  }

  releaseForCommit(): void {
    this.release(COMMIT_BYTES);
  }

  releaseAll(): void {
    this.release(LARGEST_BYTES);
  }

  /** Takes back what was released, and grows with the database. */
  refill(): void {
    if (!this.isLow && performance.now() - this.resizedAt < RESIZE_EVERY_MS) return;
    this.resizedAt = performance.now();
    try {
      // While calls are admitted, their commits need room that is not released and taken back each time.
      const spare = this.freeBytes() - (this.isFull() ? LEFT_FREE_BYTES : 2 * COMMIT_BYTES);
      let missing = Math.min(this.wantedBytes() - sizeOf(this.file), spare);
      if (missing <= 0) return;
      // Zeros would take no space on a file system that compresses.
      const filler = randomBytes(MB);
      for (; missing > 0; missing -= MB)
        appendFileSync(this.file, filler.subarray(0, Math.min(missing, MB)), { mode: 0o600 });
    } catch (error) {
      // The commit has succeeded, and its callers must be told so. The next one tries again.
      if (!errorCode(error)) throw error;
    }
  }

  private release(bytes: number): void {
    const lacking = bytes - this.freeBytes();
    const size = lacking > 0 ? sizeOf(this.file) : 0;
    if (size > 0) truncateSync(this.file, Math.max(0, size - lacking));
  }

  private wantedBytes(): number {
    return Math.min(LARGEST_BYTES, (Math.ceil(sizeOf(this.database) / COMMIT_BYTES) + 1) * COMMIT_BYTES);
  }

  private freeBytes(): number {
    const { blocks, bavail, bsize } = statfsSync(dirname(this.database));
    // Some network file systems report no size at all.
    const free = blocks === 0 ? Number.POSITIVE_INFINITY : bavail * bsize;
    this.isLow = free < PLENTY_BYTES;
    return free;
  }
}
