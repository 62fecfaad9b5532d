import { OWNER_ACTOR } from "../../../kernel/caller.js";
import { isJsonObject, type Json, parseStored } from "../../../kernel/json.js";
import type { Ledger, Note } from "../../../kernel/ledger/ledger.js";
import type { Effect, RowDefinition } from "../../../kernel/row.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { type Base, effectIn, withEffect } from "../../../kernel/rows/merge.js";
import { definitionOf, Row } from "../../../kernel/rows/row.js";
import { DirectoryWriter } from "../../../kernel/rows/writer.js";
import { readSetting } from "../../../kernel/store/queries.js";
import type { Database } from "../../../kernel/store/store.js";
import { effectOfCommand, effectOfDescribed } from "./weigh.js";

/** Set by migration 16. */
const DUE = "effects_to_correct";
/** A curl import records no source, so its rows are known by either of the lines that it wrote. */
const FROM_CURL = /^# (?:WHEN_TO_USE: you need [A-Z]+ \S* of the API at \S+|TESTS: a status of 2xx)\.$/m;

/**
 * Runs once after an upgrade. An earlier version marked every imported GET as `read`, so those rows are judged
 * again.
 */
export async function correctEffects(directory: Directory, ledger: Ledger): Promise<void> {
  const { store } = directory;
  if (!(await readSetting(store.db, DUE))) return;
  await store.transaction(async (transaction) => {
    const { db } = transaction;
    const writer = await DirectoryWriter.begin(directory, transaction);
    // Another node may have done it already.
    if (!(await db.deleteFrom("settings").where("name", "=", DUE).returning("name").executeTakeFirst()))
      return;
    const imports = await describedRows(db);
    const confirmed = await confirmedAsRead(db);
    const notes: Note[] = [];
    const candidates = db.selectFrom("directory").selectAll().where("type", "=", "http");
    for (const record of await candidates.where("effect", "=", "read").orderBy("key").execute()) {
      const { key, author, hash } = record;
      const definition = definitionOf(record);
      const sources = imports.get(key) ?? [];
      const effect = effectDue(definition, sources);
      if (effect === "read") continue;
      // The next import then takes a raised row as unedited, and a confirmed one as the owner's edit.
      for (const { source, base } of sources) {
        await db
          .updateTable("imported_rows")
          .set({ part_hashes: JSON.stringify(withEffect(base, effect)) })
          .where("source", "=", source)
          .where("key", "=", key)
          .execute();
      }
      if (confirmed.has(key)) continue;
      const row = new Row({ ...definition, effect }, author);
      await writer.put(row, hash);
      const details = { before: { effect: "read", hash }, after: { effect, hash: row.hash } };
      notes.push({ action: "correct_effect", subject: key, details });
    }
    await ledger.noteIn(transaction, notes);
  });
}

type Imported = { source: string; base: Base };

function effectDue(row: RowDefinition, sources: Imported[]): Effect {
  if (sources.length === 0) return FROM_CURL.test(row.content) ? effectOfCommand(row) : "read";
  const isEdited = sources.every(({ base }) => effectIn(base) !== "read");
  return isEdited ? "read" : effectOfDescribed(row);
}

async function describedRows(db: Database): Promise<Map<string, Imported[]>> {
  const byKey = new Map<string, Imported[]>();
  for (const { source, key, part_hashes } of await db.selectFrom("imported_rows").selectAll().execute()) {
    // A token's sources start with its id.
    if (/^(?:\S+ )?openapi:/.test(source))
      byKey.set(key, [...(byKey.get(key) ?? []), { source, base: parseStored<Base>(part_hashes) }]);
  }
  return byKey;
}

/** The keys that the owner patched to `read`. If the import also said `read`, the receipt is the only trace of that. */
async function confirmedAsRead(db: Database): Promise<Set<Json | undefined>> {
  const patches = await db
    .selectFrom("receipts")
    .innerJoin("payloads", "payloads.seq", "receipts.first_seq")
    .select("payloads.input")
    .where("receipts.key", "=", "DIR_PATCH")
    .where("receipts.actor", "=", OWNER_ACTOR)
    .where("receipts.state", "=", "ok")
    .execute();
  return new Set(
    patches.flatMap(({ input }) => {
      const { args } = parseStored<{ args?: Json }>(input ?? "{}");
      return isJsonObject(args) && args.effect === "read" ? String(args.key).toUpperCase() : [];
    }),
  );
}
