import { isJsonObject, type Json, type JsonObject } from "../core/json.js";
import type { AuditEntry, Schema } from "../store/schema.js";
import { digestOf, GENESIS, type Head, hashOfEntry } from "./chain.js";
import type { Signed } from "./signer.js";

const ENTRY_FIELDS = 14;

export type Checkpoint = Signed<{ type: "checkpoint"; v: number; seq: number; hash: string; at: string }>;

export type Fault = {
  kind: "edited" | "removed" | "reordered" | "truncated" | "rewritten";
  seq: number;
  message: string;
};

/**
 * Checks a chain one line at a time, in constant memory. A line is an entry, or the payload of the entry
 * before it. The checkpoint's signature is the caller's to check.
 */
export class ChainVerifier {
  private head: Head = GENESIS;
  private last?: AuditEntry;
  private fault?: Fault;
  /** The link is broken, and whether the right entry was removed or only moved depends on what follows. */
  private seeking = false;

  constructor(private readonly checkpoint?: Head) {}

  /** False once further lines cannot change the verdict. Pass undefined for a line that is not JSON. */
  add(line: Json | undefined): boolean {
    if (this.seeking && isJsonObject(line) && line.prev_hash === this.head.hash) {
      this.seeking = false;
      this.report("reordered", this.head.seq + 1, "is out of order");
    } else if (!this.fault) {
      if (isJsonObject(line) && "salt" in line) this.checkPayload(line as Schema["payloads"]);
      else this.checkEntry(isJsonObject(line) ? line : {});
    }
    return !this.fault || this.seeking;
  }

  finish(): { entries: number; head_hash: string; fault?: Fault } {
    const { head, checkpoint } = this;
    if (!this.fault && checkpoint && head.seq < checkpoint.seq) {
      this.report(
        "truncated",
        head.seq + 1,
        `and all after it are missing: the tail was cut, since the checkpoint is at ${checkpoint.seq}`,
      );
    }
    return { entries: head.seq, head_hash: head.hash, fault: this.fault };
  }

  private checkEntry(line: JsonObject): void {
    const entry = line as AuditEntry;
    const seq = this.head.seq + 1;
    const isIntact =
      Object.keys(entry).length === ENTRY_FIELDS && isScalars(entry) && entry.hash === hashOfEntry(entry);
    if (entry.prev_hash !== this.head.hash) {
      this.seeking = true;
      if (entry.seq > seq) this.report("removed", seq, "was removed");
      else if (entry.seq < seq)
        this.report("reordered", seq, `is out of order: entry ${entry.seq} stands in its place`);
      else if (isIntact && seq > 1)
        this.report("edited", seq - 1, `was edited and its hash made anew: entry ${seq} does not link to it`);
      else this.report("edited", seq, "was edited: it does not link to the entry before it");
    } else if (!isIntact || entry.seq !== seq) {
      this.report("edited", seq, "was edited: it does not match its hash");
    } else if (seq === this.checkpoint?.seq && entry.hash !== this.checkpoint.hash) {
      this.report(
        "rewritten",
        seq,
        "differs from the checkpoint, though every link holds: the chain was rewritten at or before it",
      );
    } else {
      this.head = this.last = entry;
    }
  }

  private checkPayload({ seq, salt, input, output }: Schema["payloads"]): void {
    const { last } = this;
    if (last?.seq !== seq)
      this.report(
        "removed",
        this.head.seq + 1,
        `is missing: the payload of entry ${seq} stands in its place`,
      );
    else if (digestOf(salt, input) !== last.input_digest || digestOf(salt, output) !== last.output_digest) {
      this.report("edited", seq, "has a payload that was edited: it does not match its digest");
    }
  }

  private report(kind: Fault["kind"], seq: number, what: string): void {
    this.fault = { kind, seq, message: `Entry ${seq} ${what}.` };
  }
}

const isScalars = (entry: AuditEntry): boolean =>
  Object.values(entry).every(
    (value) => value === null || typeof value === "string" || typeof value === "number",
  );
