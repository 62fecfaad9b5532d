import { sleep } from "../../util/time.js";
import { isJsonObject, type Json, type JsonObject } from "../json.js";
import type { AuditEntry, Schema } from "../store/schema.js";
import type { Database } from "../store/store.js";
import { digestOf, GENESIS, type Head, hashOfEntry, readHead } from "./chain.js";
import { readableTogether } from "./payloads.js";
import type { Signed } from "./signer.js";

const ENTRY_FIELDS = 14;
const PAYLOAD_FIELDS = 4;
/** A salt of any other length could take in the start of its payload, and leave the digest as it was. */
const SALT = /^[0-9a-f]{32}$/;

export type Checkpoint = Signed<{ type: "checkpoint"; v: number; seq: number; hash: string; at: string }>;

export type Fault = {
  kind: "edited" | "removed" | "reordered" | "truncated" | "rewritten";
  seq: number;
  message: string;
};

export type Verdict = { entries: number; payloads: number; head_hash: string; fault?: Fault };

/**
 * Checks a chain one line at a time, in constant memory. A line is an entry, or the payload of the entry
 * before it. The checkpoint's signature is the caller's to check.
 */
export class ChainVerifier {
  private last?: AuditEntry;
  private payloads = 0;
  private fault?: Fault;
  /** The link is broken, and whether the right entry was removed or only moved depends on what follows. */
  private seeking = false;

  /** To check only a later stretch, give the entry before it as `head`. */
  constructor(
    private readonly checkpoint?: Head,
    private head: Head = GENESIS,
  ) {}

  /** False once further lines cannot change the verdict. Pass undefined for a line that is not JSON. */
  add(line: Json | undefined): boolean {
    if (this.fault?.kind === "truncated") {
      // Something follows the unreadable line, so it was not where the file was cut.
      this.report("edited", this.fault.seq, "was edited: the line in its place is not JSON");
    } else if (this.seeking && isJsonObject(line) && line.prev_hash === this.head.hash) {
      this.seeking = false;
      this.report("reordered", this.head.seq + 1, "is out of order");
    } else if (!this.fault) {
      if (line === undefined)
        this.report(
          "truncated",
          this.head.seq + 1,
          "cannot be read: the last line is cut short, or is not JSON",
        );
      else if (isJsonObject(line) && "salt" in line) this.checkPayload(line as Schema["payloads"]);
      else this.checkEntry(isJsonObject(line) ? line : {});
    }
    return !this.fault || this.seeking || this.fault.kind === "truncated";
  }

  finish(): Verdict {
    const { head, checkpoint } = this;
    if (!this.fault && checkpoint && head.seq < checkpoint.seq) {
      this.report(
        "truncated",
        head.seq + 1,
        `and all after it are missing: the tail was cut, since the checkpoint is at ${checkpoint.seq}`,
      );
    }
    return { entries: head.seq, payloads: this.payloads, head_hash: head.hash, fault: this.fault };
  }

  private checkEntry(line: JsonObject): void {
    const entry = line as AuditEntry;
    const seq = this.head.seq + 1;
    const isIntact =
      Object.keys(entry).length === ENTRY_FIELDS && isScalars(entry) && entry.hash === hashOfEntry(entry);
    if (typeof entry.seq !== "number") {
      this.report("edited", seq, "was edited: the line in its place is not an entry");
    } else if (entry.prev_hash !== this.head.hash) {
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

  private checkPayload(payload: Schema["payloads"]): void {
    const { last } = this;
    const { seq } = payload;
    if (typeof seq !== "number") {
      this.report("edited", Math.max(this.head.seq, 1), "has a payload that was edited: it names no entry");
    } else if (seq > this.head.seq) {
      this.seeking = true;
      this.report(
        "removed",
        this.head.seq + 1,
        `was removed: the payload of entry ${seq} stands in its place`,
      );
    } else if (seq !== last?.seq) {
      this.report(
        "reordered",
        Math.max(this.head.seq, 1),
        "is out of order with a payload that is not its own",
      );
    } else if (matchesDigests(payload, last)) {
      this.payloads++;
    } else {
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

function matchesDigests(payload: Schema["payloads"], entry: AuditEntry): boolean {
  const { salt, input, output } = payload;
  return (
    Object.keys(payload).length === PAYLOAD_FIELDS &&
    [salt, input, output].every((text) => text === null || typeof text === "string") &&
    SALT.test(salt) &&
    digestOf(salt, input) === entry.input_digest &&
    digestOf(salt, output) === entry.output_digest
  );
}

const STEP = 50;

export type StoredVerdict = {
  from: number;
  through: number;
  payloads: number;
  head_hash: string;
  fault: Fault | null;
};

/** Checks the chain's latest entries and their payloads. The hash of the entry before them is taken on trust. */
export async function verifyLatest(db: Database, last: number, signal: AbortSignal): Promise<StoredVerdict> {
  const head = await readHead(db);
  const before = db.selectFrom("audit").where("seq", "<=", head.seq - last);
  const start =
    (await before.select(["seq", "hash"]).orderBy("seq", "desc").limit(1).executeTakeFirst()) ?? GENESIS;
  const verifier = new ChainVerifier(head, start);
  for (let after = start.seq, holds = true; holds && after < head.seq; ) {
    signal.throwIfAborted();
    const next = Array.from({ length: Math.min(STEP, head.seq - after) }, (_, index) => after + 1 + index);
    const through = after + (await readableTogether(db, next)).length;
    const stretchOf = (table: "audit" | "payloads") =>
      db.selectFrom(table).selectAll().where("seq", ">", after).where("seq", "<=", through).execute();
    // The sort is stable, so each payload follows its entry.
    const lines = [...(await stretchOf("audit")), ...(await stretchOf("payloads"))];
    holds = lines.sort((first, second) => first.seq - second.seq).every((line) => verifier.add(line));
    after = through;
    await sleep(0);
  }
  const { entries, payloads, fault = null } = verifier.finish();
  return { from: start.seq + 1, through: entries, payloads, head_hash: head.hash, fault };
}
