import type { Failure } from "../../kernel/answer.js";
import { GrammarError } from "../../kernel/errors.js";
import { parseStored, stringifyJson } from "../../kernel/json.js";
import { findReceipt } from "../../kernel/ledger/receipts.js";
import type { Schema } from "../../kernel/store/schema.js";
import type { Store } from "../../kernel/store/store.js";
import { now, secondsFromNow } from "../../util/time.js";

/** How long after its held call must have been decided a script can still go on. */
const GRACE_SECONDS = 24 * 60 * 60;

/** A call that a script made. Its arguments and result stay in its receipt, where secrecy and pruning apply. */
export type MadeCall = {
  key: string;
  /** Of its key and arguments. */
  hash: string;
  state: string;
  receipt?: string;
  /** In place of a receipt, for a refusal that got none. */
  failure?: Failure;
};

/** All that a script needs to do again exactly what it did. A call that is still to be made is null. */
export type History = { id: string; now: number; seed: number; calls: (MadeCall | null)[] };

/** Where one caller's script, with one input, is kept while a call of its waits for approval. */
export class PausedScript {
  private readonly keptSeconds: number;
  private first?: Promise<Schema["paused_scripts"] | undefined>;

  constructor(
    private readonly store: Store,
    private readonly hash: string,
    approvalSeconds: number,
  ) {
    this.keptSeconds = approvalSeconds + GRACE_SECONDS;
  }

  /** As it was when this call first looked. `take` checks that it still is. */
  found(): Promise<Schema["paused_scripts"] | undefined> {
    this.first ??= this.read();
    return this.first;
  }

  private read(): Promise<Schema["paused_scripts"] | undefined> {
    return this.store.db
      .selectFrom("paused_scripts")
      .selectAll()
      .where("hash", "=", this.hash)
      .where("at", ">", secondsFromNow(-this.keptSeconds))
      .executeTakeFirst();
  }

  /** Gives it to one call, of all that come for it on any node. Undefined if the script is to start afresh. */
  async take(receipt: string): Promise<History | undefined> {
    const found = await this.found();
    if (!found) return undefined;
    if (found.resumed_by !== null) throw await this.takenBy(found.resumed_by);
    const taken = await this.store.transaction(({ db }) =>
      db
        .updateTable("paused_scripts")
        .set({ resumed_by: receipt })
        .where("hash", "=", this.hash)
        .where("receipt", "=", found.receipt)
        .where("resumed_by", "is", null)
        .returning("hash")
        .executeTakeFirst(),
    );
    if (!taken) throw goingOn((await this.read())?.resumed_by ?? found.receipt);
    return parseStored<History>(found.history);
  }

  /** Gives the bytes that it has stored. */
  async keep(receipt: string, history: History): Promise<number> {
    const fields = { receipt, history: stringifyJson(history), resumed_by: null, at: now() };
    await this.store.transaction(async ({ db }) => {
      await db.deleteFrom("paused_scripts").where("at", "<", secondsFromNow(-this.keptSeconds)).execute();
      await db
        .insertInto("paused_scripts")
        .values({ hash: this.hash, ...fields })
        .onConflict((conflict) => conflict.column("hash").doUpdateSet(fields))
        .execute();
    });
    return Buffer.byteLength(fields.history);
  }

  async forget(resumedBy: string): Promise<boolean> {
    const forgotten = await this.store.transaction(({ db }) =>
      db
        .deleteFrom("paused_scripts")
        .where("hash", "=", this.hash)
        .where("resumed_by", "=", resumedBy)
        .returning("hash")
        .executeTakeFirst(),
    );
    return forgotten !== undefined;
  }

  private async takenBy(receipt: string): Promise<GrammarError> {
    const state = (await findReceipt(this.store.db, receipt))?.state;
    if (state === "running" || !(await this.forget(receipt))) return goingOn(receipt);
    return new GrammarError(
      "unavailable",
      `The server stopped while this script went on as ${receipt}, so it cannot be finished. Nothing ran now.`,
      `Do not send it again, which would start it afresh. See what it did with RECEIPT_TREE ${receipt}, and write a script for the rest.`,
      { script_ended: true },
    );
  }
}

const goingOn = (receipt: string): GrammarError =>
  new GrammarError(
    "exists",
    "Another request is already going on with this script. Nothing ran now.",
    `Do not send it again. RECEIPT_WAIT ${receipt} gives its outcome.`,
  );
