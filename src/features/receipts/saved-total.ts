import { hashJson } from "../../kernel/hash.js";
import type { Json } from "../../kernel/json.js";
import { readSetting, writeSetting } from "../../kernel/store/queries.js";
import type { Store } from "../../kernel/store/store.js";

/** Fewer receipts than this are counted again. So small totals, and filters that match nothing, are never stored. */
const WORTH_SAVING = 200;

type Saved = { through: number; total: number };

/**
 * A total that reads only the receipts since it was last saved. Receipts commit in the order of their first entries
 * and are never deleted, so it is exact for a filter on what never changes in one, such as its actor and key.
 */
export async function savedTotal(
  store: Store,
  filter: Json,
  count: (after: number | undefined, through: number) => Promise<number>,
): Promise<number> {
  const name = `receipt_total ${hashJson(filter)}`;
  const saved: Saved | null = JSON.parse((await readSetting(store.db, name)) ?? "null");
  const { through } = await store.db
    .selectFrom("receipts")
    .select(({ fn }) => fn.max<number | null>("first_seq").as("through"))
    .executeTakeFirstOrThrow();
  if (through === null) return 0;
  const added = await count(saved?.through, through);
  const total = (saved?.total ?? 0) + added;
  if (added >= WORTH_SAVING) {
    const value = JSON.stringify({ through, total } satisfies Saved);
    // A list is still given where the database takes no writes.
    await store.transaction(({ db }) => writeSetting(db, name, value)).catch(() => {});
  }
  return total;
}
