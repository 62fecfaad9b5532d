import { sql } from "kysely";
import { failureOf } from "../answer.js";
import type { GrammarError } from "../errors.js";
import type { Ledger } from "../ledger/ledger.js";
import type { Database, Transaction } from "../store/store.js";
import type { Token } from "./token.js";
import { findToken } from "./tokens.js";

/** The tokens that have a call waiting for approval. */
export async function tokensWithHeldCalls(db: Database): Promise<Token[]> {
  // With `distinct`, SQLite would read every receipt in the order of actors.
  const held = await db.selectFrom("receipts").select("actor").where("expires_at", "is not", null).execute();
  const tokens: Token[] = [];
  for (const actor of new Set(held.map((call) => call.actor))) {
    const token = await findToken(db, { id: actor });
    if (token) tokens.push(token);
  }
  return tokens;
}

/** A revoked or expired token's calls can never run, so they stop asking. */
export async function denyCallsOfDeadTokens(ledger: Ledger, transaction: Transaction): Promise<void> {
  const { db } = transaction;
  const dead = (await tokensWithHeldCalls(db)).filter(({ refusal }) => refusal);
  if (dead.length === 0) return;
  const refusals = new Map(dead.map(({ record, refusal }) => [record.id, refusal]));
  const calls = await db
    .updateTable("receipts")
    .set({ expires_at: null })
    .where("expires_at", "is not", null)
    // An expression, so that the few held calls are read, and not all that these tokens ever made.
    .where(sql<string>`actor || ''`, "in", [...refusals.keys()])
    .returningAll()
    .execute();
  await ledger.recordIn(
    transaction,
    calls.map((call) => {
      const output = failureOf(refusals.get(call.actor) as GrammarError);
      return { call, state: "denied", by: { actor: "server", action: "deny" }, output, error: output.error };
    }),
  );
}

/** A chore, since a token also dies by the clock, and with its lease. It writes only when it must. */
export async function sweepHeldCalls(ledger: Ledger): Promise<void> {
  if ((await tokensWithHeldCalls(ledger.store.db)).some(({ refusal }) => refusal))
    await ledger.store.transaction((transaction) => denyCallsOfDeadTokens(ledger, transaction));
}
