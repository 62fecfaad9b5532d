import { z } from "zod";
import { namesOfActors } from "../../../kernel/authority/names.js";
import { capability } from "../../../kernel/capability.js";
import { pageOfText } from "../../../kernel/dispatch/model-view.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { textOf } from "../../../kernel/json.js";
import { digestOf, GENESIS, hashOfEntry } from "../../../kernel/ledger/chain.js";
import {
  type ReceiptView,
  receiptView,
  summaryOf,
  withVerdicts,
} from "../../../kernel/ledger/receipt-view.js";
import {
  EXAMPLE_RECEIPT,
  findReceipt,
  isReaderOf,
  noSuchReceipt,
  ownReceipt,
  pruned,
  type StoredCall,
  seesOutcomeOf,
  withPayloads,
} from "../../../kernel/ledger/receipts.js";
import type { Signer } from "../../../kernel/ledger/signer.js";
import type { Limits } from "../../../kernel/limits.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { meteredSelect } from "../../../kernel/select.js";
import type { Database, Store } from "../../../kernel/store/store.js";
import { oneLine } from "../../../kernel/syntax/doc-block.js";
import { mayApprove, seesAllCalls } from "../rights.js";

/** Room for a page's other fields, so that a page is never itself cut short. */
const PAGE_FIELDS_CHARS = 200;

async function changedSinceAsked(
  { catalog }: Directory,
  { record, input }: StoredCall,
): Promise<string | undefined> {
  for (const [key, hash] of Object.entries({ [record.key ?? ""]: record.row_hash, ...input?.steps }))
    if ((await catalog.find(key))?.hash !== hash) return key;
  return undefined;
}

async function isScript({ store, catalog }: Directory, receipt: string | null): Promise<boolean> {
  const key = receipt && (await findReceipt(store.db, receipt))?.key;
  return !!key && (await catalog.find(key))?.runsScript === true;
}

export function receiptCapabilities(store: Store, signer: Signer, limits: Limits, directory: Directory) {
  const { db } = store;
  return [
    capability({
      key: "RECEIPT_GET",
      what: "Show one receipt: who called what, with which arguments, and how it ended.",
      whenToUse: "you hold an inv_ id and want that call's state or record.",
      args: {
        id: z.string().describe("the receipt's id"),
        links: z.int().min(1).optional().describe("at most so many children, replays and repairs"),
      },
      example: EXAMPLE_RECEIPT,
      tests: ["the receipt.", "expect id != null"],
      effect: "read",
      ontology: "audit",
      access: "tokens",
      routes: ["GET /api/receipts/:id"],
      async run({ id, links }, { caller }): Promise<ReceiptView> {
        const record = await findReceipt(db, id);
        if (!record) throw noSuchReceipt(id);
        const actor_name = (await namesOfActors(db, [record.actor])).get(record.actor);
        const [summary = summaryOf(record)] = await withVerdicts(db, [summaryOf(record)]);
        // Whoever may approve a call must be able to see what it is.
        const decidable = await mayApprove(directory, caller, record);
        if (decidable || isReaderOf(caller, record)) {
          const call = await withPayloads(db, record);
          const view = await receiptView(db, call, links);
          const changed = view.state === "pending" ? await changedSinceAsked(directory, call) : undefined;
          const row = decidable ? await directory.catalog.find(record.key ?? "") : undefined;
          const about = row && {
            what: oneLine(row.block.labels.WHAT),
            effect: row.definition.effect,
            by_script: (await isScript(directory, record.parent)) || undefined,
          };
          return {
            ...view,
            refused: summary.refused,
            paused: summary.paused,
            actor_name,
            decidable: decidable || undefined,
            about,
            changed,
          };
        }
        if (await seesOutcomeOf(db, caller, record)) return { ...summary, lent: true };
        if (await seesAllCalls(directory, caller)) return { ...summary, actor_name };
        throw noSuchReceipt(id);
      },
    }),
    capability({
      key: "RECEIPT_READ",
      what: "Read part of an earlier call's result, without running it again.",
      whenToUse: "a result was cut short, or you need one field of it.",
      args: {
        receipt: z.string().describe("the receipt's id"),
        select: z.string().optional().describe("JMESPath over the result"),
        offset: z.int().min(0).optional().describe("the character to read on from"),
      },
      example: `${EXAMPLE_RECEIPT}|items[0]`,
      tests: ["the selected value or, when it is long, {text, next_offset, total_chars}."],
      effect: "read",
      ontology: "audit",
      tier: "core",
      access: "tokens",
      async run({ receipt, select, offset }, { caller, offload }) {
        const {
          record,
          input,
          output: result = null,
        } = await withPayloads(db, await ownReceipt(db, caller, receipt));
        if (!input) throw pruned(receipt);
        if (record.state === "pending" || record.state === "running") {
          throw new GrammarError(
            "not_found",
            `${receipt} has no result yet: it is ${record.state}.`,
            "Wait for it with RECEIPT_WAIT.",
          );
        }
        const value = select ? await meteredSelect(select)(result, offload) : result;
        if (offset === undefined && textOf(value).length <= limits.model_result_chars) return value;
        return pageOfText(value, offset ?? 0, limits.model_result_chars - PAGE_FIELDS_CHARS);
      },
    }),
    capability({
      key: "RECEIPT_VERIFY",
      what: "Give the server's signed word that a call was made, without its arguments or result.",
      whenToUse: "someone cites a receipt and you want proof of it. It needs no credential.",
      args: { id: z.string().describe("the receipt's id") },
      example: EXAMPLE_RECEIPT,
      tests: ["the key, time, state and entry hash, with a signature.", "expect signature != null"],
      effect: "read",
      ontology: "audit",
      access: "anyone",
      routes: ["GET /api/receipts/:id/verify"],
      async run({ id }) {
        const record = await findReceipt(db, id);
        if (!record)
          throw new GrammarError(
            "not_found",
            `There is no receipt ${quoted(id)}.`,
            "Check the id, and that this is the server that made it.",
          );
        // What is signed comes from the chain, not from the table that indexes it.
        const entry = await db
          .selectFrom("audit")
          .selectAll()
          .where("seq", "=", record.seq)
          .executeTakeFirst();
        if (entry?.receipt !== id || entry.hash !== hashOfEntry(entry)) {
          throw new GrammarError(
            "invalid",
            `The chain's entry for ${id} has been altered.`,
            "Tell the owner to run `grammar audit verify`.",
          );
        }
        await store.flush();
        const { subject: key, at, state, seq, hash: entry_hash } = entry;
        const preview = record.preview === 1 ? { preview: true } : {};
        return signer.sign({ type: "receipt", v: 1, id, key, at, state, seq, entry_hash, ...preview });
      },
    }),
  ];
}

export const receiptCheck = (db: Database) =>
  capability({
    key: "RECEIPT_CHECK",
    what: "Check one receipt, with its arguments and result, against its entries on the chain.",
    whenToUse: "you want to know that a stored receipt has not been edited, without reading the whole chain.",
    args: { id: z.string().describe("the receipt's id") },
    example: EXAMPLE_RECEIPT,
    tests: ["whether each part matches. payloads is null once they are pruned.", "expect hashes"],
    effect: "read",
    ontology: "audit",
    routes: ["GET /api/receipts/:id/check"],
    async run({ id }, { caller }) {
      const record = await ownReceipt(db, caller, id);
      const seqs = [record.first_seq, record.seq];
      const around = await db
        .selectFrom("audit")
        .selectAll()
        .where(
          "seq",
          "in",
          seqs.flatMap((seq) => [seq - 1, seq, seq + 1]),
        )
        .execute();
      const stored = await db.selectFrom("payloads").selectAll().where("seq", "in", seqs).execute();
      const entries = new Map(around.map((entry) => [entry.seq, entry]));
      const last = entries.get(record.seq);
      return {
        id,
        hashes: seqs.every((seq) => {
          const entry = entries.get(seq);
          return entry?.receipt === id && entry.hash === hashOfEntry(entry);
        }),
        links: seqs.every((seq) => {
          const [before, entry, after] = [entries.get(seq - 1), entries.get(seq), entries.get(seq + 1)];
          return entry?.prev_hash === (before ?? GENESIS).hash && (!after || after.prev_hash === entry.hash);
        }),
        record:
          last?.subject === record.key &&
          last.state === record.state &&
          entries.get(record.first_seq)?.actor === record.actor,
        payloads:
          stored.length === 0
            ? null
            : stored.every(({ seq, salt, input, output }) => {
                const entry = entries.get(seq);
                return (
                  entry?.input_digest === digestOf(salt, input) &&
                  entry.output_digest === digestOf(salt, output)
                );
              }),
      };
    },
  });
