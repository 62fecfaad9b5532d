import { now, secondsFromNow, sleep } from "../../util/time.js";
import type { Answer, Call } from "../answer.js";
import type { CallOptions } from "../context.js";
import { GrammarError } from "../errors.js";
import { hashJson, newId } from "../hash.js";
import type { Ledger } from "../ledger/ledger.js";
import { findReceipt, withPayloads } from "../ledger/receipts.js";
import type { Offload } from "../metering/offload.js";
import type { Schema } from "../store/schema.js";
import type { Store, Transaction } from "../store/store.js";
import { answerOf, selecting } from "./answers.js";

/**
 * @reference format Idempotency keys
 * Send an `Idempotency-Key` header with a dispatch or a REST write. For a day, repeats by the same caller wait up to a
 * minute for the first call and get its answer and receipt, with `repeated: true` on a dispatch. The same key with
 * another request gets 422 `invalid`. A call that failed without running frees its key, unless it ended a paused script
 * (`script_ended`), which a repeat would start afresh. A secret in a result, such as a minted token, is not repeated.
 */

const KEPT_SECONDS = 24 * 60 * 60;
const FIRST_POLL_MS = 10;
const SLOWEST_POLL_MS = 500;

const LONGEST_WAIT_MS = 60_000;

type Claim = Schema["idempotency_keys"];
type Run = (changes: Partial<CallOptions>) => Promise<Answer>;

/**
 * Runs a call once for each key. The first request claims the key for a receipt; repeats, on any node, wait for
 * that receipt and answer from it. A call that did not run gives the key back.
 */
export async function runOnce(
  ledger: Ledger,
  { actor, key, context, isVisitor }: { actor: string; key: string; context?: string; isVisitor: boolean },
  call: Call,
  run: Run,
  offload: Offload,
): Promise<Answer> {
  const { store, abandonedClaims: abandoned } = ledger;
  const { body, args, repairs } = call;
  // Arguments may be secret, and the key salts their hash.
  const request_hash = hashJson({ salt: key, context, key: call.key.toUpperCase(), body, args, repairs });
  const mine: Claim = {
    hash: hashJson([actor, key]),
    request_hash,
    receipt: newId("inv"),
    node: ledger.node,
    at: now(),
  };
  const startedAt = performance.now();
  for (let pause = FIRST_POLL_MS; ; pause = Math.min(pause * 2, SLOWEST_POLL_MS)) {
    const held = await findClaim(store, actor, key);
    if (!held && isVisitor) {
      const answer = await runAsVisitor(mine, run);
      if (answer.ok || !(await findClaim(store, actor, key))) return answer;
      continue;
    }
    if (!held) {
      const claimed = await store
        .transaction((transaction) => claim(transaction, mine))
        .catch((error) => {
          // The commit may have gone through all the same.
          abandoned.set(mine.receipt, mine);
          throw error;
        });
      if (!claimed) continue;
      const answer = await run({ receiptId: mine.receipt });
      if (answer.repeated && answer.receipt)
        await pointAt(store, mine, answer.receipt).catch(() => abandoned.set(mine.receipt, mine));
      // Later tags of a text may have run, so its key stays taken.
      const keepsKey = answer.receipt !== undefined && (context !== undefined || hasChanged(answer));
      const giveBack = answer.receipt === undefined ? releaseIfUnused : release;
      if (!keepsKey) await giveBack(ledger, mine).catch(() => abandoned.set(mine.receipt, mine));
      return answer;
    }
    if (abandoned.has(held.receipt)) {
      await releaseIfUnused(ledger, held);
      continue;
    }
    if (held.request_hash !== request_hash) {
      throw new GrammarError(
        "invalid",
        "This Idempotency-Key was already used for another request.",
        "Use a new key for each different call.",
        { idempotency_key_reused: true },
      );
    }
    const record = await findReceipt(store.db, held.receipt);
    if (record && record.state !== "running") {
      const answer = answerOf(await withPayloads(store.db, record));
      await store.flush();
      if (!answer.ok && answer.script_receipt)
        answer.fix += " Use a new Idempotency-Key, since this one will always get this answer.";
      return {
        ...(answer.ok ? await selecting(call.select, offload)(answer) : answer),
        replay_of: record.replay_of ?? undefined,
        repeated: true,
      };
    }
    // With no receipt, nothing has been changed yet; with no node, nothing will be.
    const isAlive =
      record ||
      held.node === ledger.node ||
      (await store.db.selectFrom("nodes").select("id").where("id", "=", held.node).executeTakeFirst());
    if (isAlive && performance.now() - startedAt > LONGEST_WAIT_MS) {
      throw new GrammarError(
        "unavailable",
        "The first request with this Idempotency-Key has not finished.",
        "Send it again later, with the same key.",
        { first_receipt: record?.id },
      );
    }
    if (isAlive) await sleep(pause);
    else await releaseIfUnused(ledger, held);
  }
}

const hasChanged = (answer: Answer): boolean =>
  answer.ok || answer.ran || answer.error === "approval_required" || answer.script_ended === true;

export const findClaim = ({ db }: Store, actor: string, key: string): Promise<Claim | undefined> =>
  db
    .selectFrom("idempotency_keys")
    .selectAll()
    .where("hash", "=", hashJson([actor, key]))
    .executeTakeFirst();

const claim = ({ db }: Transaction, mine: Claim): Promise<unknown> =>
  db
    .insertInto("idempotency_keys")
    .values(mine)
    .onConflict((conflict) => conflict.doNothing())
    .returning("hash")
    .executeTakeFirst();

/** A stranger's refused call must store nothing, so a visitor claims the key only with the change itself. */
const runAsVisitor = (mine: Claim, run: Run): Promise<Answer> =>
  run({
    receiptId: mine.receipt,
    async withChange(transaction) {
      if (!(await claim(transaction, mine)))
        throw new GrammarError("exists", "Another request has just used this key.", "Send it again.");
    },
  });

/** The call was already waiting under another receipt, which the key now stands for. */
function pointAt(store: Store, { hash }: Claim, receipt: string): Promise<unknown> {
  return store.transaction(({ db }) =>
    db.updateTable("idempotency_keys").set({ receipt }).where("hash", "=", hash).execute(),
  );
}

function release({ store }: Ledger, { hash, receipt }: Claim): Promise<unknown> {
  return store.transaction(({ db }) =>
    db.deleteFrom("idempotency_keys").where("hash", "=", hash).where("receipt", "=", receipt).execute(),
  );
}

/** A call that was answered without a receipt may have one, if only the word of its commit was lost. */
async function releaseIfUnused(ledger: Ledger, held: Claim): Promise<void> {
  if (!(await findReceipt(ledger.store.db, held.receipt))) await release(ledger, held);
  ledger.abandonedClaims.delete(held.receipt);
}

/** Other nodes cannot tell such a claim from one whose call is about to start, and would wait on it. */
export async function releaseAbandonedKeys(ledger: Ledger): Promise<void> {
  for (const held of ledger.abandonedClaims.values()) await releaseIfUnused(ledger, held);
}

export async function forgetOldKeys(store: Store): Promise<void> {
  await store.transaction(({ db }) =>
    db.deleteFrom("idempotency_keys").where("at", "<", secondsFromNow(-KEPT_SECONDS)).execute(),
  );
}
