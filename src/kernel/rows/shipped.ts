import { OWNER_ACTOR } from "../caller.js";
import { NEW } from "../compare-and-swap.js";
import { GrammarError } from "../errors.js";
import type { JsonObject } from "../json.js";
import type { Ledger } from "../ledger/ledger.js";
import type { RowDraft } from "../row.js";
import type { DirectoryRecord } from "../store/schema.js";
import { readSetting, setOnce } from "../store/settings.js";
import type { Transaction } from "../store/store.js";
import { withDefaults } from "./define.js";
import type { Directory } from "./directory.js";
import { derivedSchema } from "./input-schema.js";
import { Row, SERVER } from "./row.js";
import { rowOf } from "./row-of.js";
import { DirectoryWriter } from "./writer.js";

const STARTERS_ADDED = "starter_rows_added";

/** What a feature stores in a new or upgraded database, beside its capabilities' rows. */
export interface Shipped {
  /** Rows of the server's own that are not functions. */
  otherRows?: RowDraft[];
  /** Ordinary rows, added once, so one that the owner deletes stays deleted. */
  starterRows?: RowDraft[];
  /** Adds whatever else comes with new rows, and gives its hashes for the same entry. */
  addWithRows?(transaction: Transaction): Promise<JsonObject>;
}

/** Stores the server's own rows as they are declared now, keeping the owner's tier and enabled. */
export async function shipRows(directory: Directory, ledger: Ledger, features: Shipped[]): Promise<void> {
  const { store, functions } = directory;
  const drafts = [
    ...[...functions.values()].map(rowOf),
    ...features.flatMap(({ otherRows = [] }) => otherRows),
  ];
  const outdated = (records: DirectoryRecord[]): { row: Row; expected: string }[] =>
    drafts.flatMap((draft) => {
      const current = records.find((record) => record.key === draft.key);
      if (current && current.author !== SERVER) {
        throw new GrammarError(
          "exists",
          `A row already has the capability's key ${draft.key}.`,
          "Rename one of the two.",
        );
      }
      const kept = current && { tier: current.tier, enabled: current.enabled === 1 };
      const row = new Row(
        withDefaults({ ...draft, ...kept }, draft.input_schema ?? derivedSchema(draft.content), functions),
        SERVER,
      );
      return row.hash === current?.hash ? [] : { row, expected: current?.hash ?? NEW };
    });
  const keys = drafts.map(({ key }) => key);
  if (outdated(await directory.records(keys)).length === 0 && (await readSetting(store.db, STARTERS_ADDED)))
    return;

  await store.transaction(async (transaction) => {
    const writer = await DirectoryWriter.begin(directory, transaction);
    const changes = outdated(await directory.records(keys, transaction.db));
    if (await setOnce(transaction.db, STARTERS_ADDED, "yes")) {
      for (const starter of features.flatMap(({ starterRows = [] }) => starterRows)) {
        changes.push({
          row: new Row(withDefaults(starter, derivedSchema(starter.content), functions), OWNER_ACTOR),
          expected: NEW,
        });
      }
    }
    for (const { row, expected } of changes) await writer.put(row, expected);
    const details = Object.fromEntries(changes.map(({ row }) => [row.definition.key, row.hash]));
    for (const { addWithRows } of features) Object.assign(details, await addWithRows?.(transaction));
    if (Object.keys(details).length > 0) await ledger.noteIn(transaction, [{ action: "ship_rows", details }]);
  });
}
