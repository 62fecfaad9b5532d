import type { PageContext } from "../../../doors/web/screen.js";
import type { Summary } from "../../receipts/pages/receipt.js";

/**
 * The latest calls of `rows` that succeeded on the row `key`, each with what `fields` selects from its result.
 * The search also finds calls that only mention the key. `isPartial` says that those may have hidden others.
 */
export async function receiptsAbout<Fields>(
  context: PageContext,
  key: string,
  { rows, fields, most }: { rows: string[]; fields: string; most: number },
): Promise<{ found: (Summary & Fields)[]; isPartial: boolean }> {
  const limit = 2 * most;
  const pages = await Promise.all(
    rows.map((row) =>
      context.readUntyped<{ receipts: Summary[]; next: number | null }>("RECEIPT_LIST", {
        key: row,
        state: "ok",
        q: key,
        limit,
      }),
    ),
  );
  const mentions = pages
    .flatMap(({ receipts }) => receipts)
    .sort((first, second) => second.at.localeCompare(first.at));
  const found: (Summary & Fields)[] = [];
  for (const receipt of mentions.slice(0, limit)) {
    const select = `{about: key, ${fields}}`;
    const selected = await context.readUntyped<Fields & { about: string }>("RECEIPT_READ", {
      receipt: receipt.id,
      select,
    });
    if (selected.about === key && found.push({ ...receipt, ...selected }) === most) break;
  }
  return { found, isPartial: mentions.length > limit || pages.some(({ next }) => next !== null) };
}
