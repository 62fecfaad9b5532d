import { type Json, parseStored, stringsIn } from "../json.js";
import type { Ledger, StateChange } from "../ledger/ledger.js";
import { findReceipt, withPayloads } from "../ledger/receipts.js";
import type { ReceiptRecord } from "../store/schema.js";
import { partsOf, Redactor, SHORT_SECRET } from "../vault/redactor.js";

export const WITHHELD = "[not recorded]";

/** The parts of a header or a curl command that stand beside its key, and that other calls' receipts need. */
const NO_KEY = /^\W?(?:authorization|bearer)$|^(?:\/\/|\d{2,5}\/)[^?@]*$/i;

type Call = { parent?: string; secrets: Set<string>; isStored: boolean; isRewritten?: boolean };

/**
 * The calls that one request leads to, and the values that have turned out to be secret among them. A secret
 * is kept out of every later entry, and taken out of the entries that were written before it was known.
 */
export class CallTree {
  /** What its flows and agents have used so far, against the limits for one request. */
  readonly used: { steps: number; turns: number; tokens: number; agentsEndAt?: number } = {
    steps: 0,
    turns: 0,
    tokens: 0,
  };
  private readonly calls = new Map<string, Call>();
  private readonly secrets = new Set<string>();
  private readonly writes = new Set<Promise<unknown>>();
  private rewriting?: Promise<unknown>;

  constructor(private readonly ledger: Ledger) {}

  add(receipt: string, parent: string | undefined, isStored: boolean): void {
    this.calls.set(receipt, { parent, isStored, secrets: new Set() });
  }

  /** Gives back the very same value if it holds no secret. */
  redact(receipt: string, value: Json): Json {
    const own = this.calls.get(receipt)?.secrets ?? [];
    const secrets = [...this.secrets, ...own].map((secret) => ({ value: secret, placeholder: WITHHELD }));
    return secrets.length === 0 ? value : new Redactor(secrets).json(value);
  }

  /** Whether the receipt has lost its first payload, so that its last entry must carry the input again. */
  wasRewritten(receipt: string): boolean {
    return this.calls.get(receipt)?.isRewritten === true;
  }

  /** An entry is never made up and written while earlier ones are being rewritten. */
  async write<Result>(receipt: string, work: () => Promise<Result>): Promise<Result> {
    while (this.rewriting) await this.rewriting;
    (this.calls.get(receipt) as Call).isStored = true;
    const writing = work();
    this.writes.add(writing);
    return writing.finally(() => this.writes.delete(writing));
  }

  /** For secrets that the server has just made, which no earlier entry can hold. */
  hideFromNowOn(values: string[]): void {
    for (const value of values) this.secrets.add(value);
  }

  hideEverywhere(values: string[]): Promise<void> {
    return this.hide(values, [...this.calls.keys()], [this.secrets]);
  }

  /**
   * Hides values in a call and in those that it came through. This is for what any caller can have taken for
   * a secret, and so must not be able to remove from the record of its other calls.
   */
  hideUpwards(receipt: string, values: string[]): Promise<void> {
    const line = this.lineOf(receipt);
    return this.hide(
      values,
      line,
      line.flatMap((id) => this.calls.get(id)?.secrets ?? []),
    );
  }

  /** The same for what is learnt while the call's last entry is being written. Earlier entries stay as they are. */
  hideInOutcomes(receipt: string, values: string[]): void {
    for (const id of this.lineOf(receipt)) for (const value of values) this.calls.get(id)?.secrets.add(value);
  }

  private lineOf(receipt: string): string[] {
    const line: string[] = [];
    for (let id: string | undefined = receipt; id; id = this.calls.get(id)?.parent) line.push(id);
    return line;
  }

  private async hide(values: string[], receipts: string[], known: Set<string>[]): Promise<void> {
    if (values.length === 0) return;
    while (this.rewriting) await this.rewriting;
    const learn = (texts: string[]): void => {
      for (const secrets of known) for (const text of texts) secrets.add(text);
    };
    learn([...values, ...values.flatMap(partsOf).filter((part) => !NO_KEY.test(part))]);
    const rewriting = Promise.allSettled(this.writes).then(() => this.rewrite(receipts, values, learn));
    this.rewriting = rewriting.catch(() => {});
    await rewriting.finally(() => {
      this.rewriting = undefined;
    });
  }

  private async rewrite(
    receipts: string[],
    values: string[],
    learn: (texts: string[]) => void,
  ): Promise<void> {
    const { db } = this.ledger.store;
    for (const id of receipts) {
      const call = this.calls.get(id);
      const record = call?.isStored ? await findReceipt(db, id) : undefined;
      const stored = record && (await withPayloads(db, record));
      if (!call || !stored?.input) continue;
      const { input, output = null, headers = null } = stored;
      const before = [input.args, output, headers];
      // The secret may have been put together from an earlier value, as `Bearer $1` is.
      learn(
        stringsIn(before).filter(
          (text) => text.length >= SHORT_SECRET && values.some((value) => value.includes(text)),
        ),
      );
      const after = this.redact(id, before);
      if (after === before) continue;
      const [args = null, redactedOutput, redactedHeaders] = after as Json[];
      await replacePayloads(this.ledger, stored.record, {
        input: { ...input, args, withheld: true },
        output: stored.output === undefined ? undefined : redactedOutput,
        headers: redactedHeaders ?? undefined,
      });
      call.isRewritten = true;
    }
  }
}

/**
 * Deletes a receipt's payloads, as pruning does, and appends an entry that carries these in their place.
 * The receipt keeps its state, and the chain still verifies.
 */
function replacePayloads(
  ledger: Ledger,
  { id }: ReceiptRecord,
  payloads: Pick<StateChange, "input" | "output" | "headers">,
): Promise<void> {
  return ledger.store.transaction(async (transaction) => {
    const { db } = transaction;
    // The update takes the receipt's lock, since a pending call may be decided at any moment.
    const call = await db
      .updateTable("receipts")
      .set({ id })
      .where("id", "=", id)
      .returningAll()
      .executeTakeFirstOrThrow();
    const entries = db
      .selectFrom("audit")
      .select("seq")
      .where("seq", ">=", call.first_seq)
      .where("seq", "<=", call.seq)
      .where("receipt", "=", id);
    transaction.eraseDeleted();
    await db.deleteFrom("payloads").where("seq", "in", entries).execute();
    await ledger.recordIn(transaction, [
      {
        call,
        ...payloads,
        state: call.state,
        by: { actor: "server", action: "redact" },
        error: call.error ?? undefined,
        ms: call.ms ?? undefined,
        usage: call.usage === null ? undefined : parseStored(call.usage),
        expiresAt: call.expires_at ?? undefined,
        supersedes: call.seq,
      },
    ]);
  });
}
