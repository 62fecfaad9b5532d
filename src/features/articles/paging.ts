import type { SelectQueryBuilder } from "kysely";
import { z } from "zod";
import { numberCursor } from "../../kernel/fields.js";
import { countOf } from "../../kernel/store/paging.js";
import type { Database } from "../../kernel/store/store.js";
import type { Page } from "./views.js";

export const paging = {
  limit: z.int().min(1).max(500).default(100).describe("how many on a page"),
  cursor: numberCursor,
};

type Paging = { limit: number; cursor?: string };
type Paged<Item> = Page & { items: Item[] };

function paged<Item>(items: Item[], total: number, { limit, cursor = "0" }: Paging): Paged<Item> {
  const end = Number(cursor) + limit;
  return { total, next: end < total ? String(end) : null, items };
}

export async function pageOfQuery<Tables, Table extends keyof Tables, Row>(
  db: Database,
  ordered: SelectQueryBuilder<Tables, Table, Row>,
  wanted: Paging,
): Promise<Paged<Row>> {
  const rows = await ordered
    .limit(wanted.limit)
    .offset(Number(wanted.cursor ?? 0))
    .execute();
  return paged(rows as Row[], await countOf(db, ordered), wanted);
}

export function pageOfList<Item>(all: Item[], wanted: Paging): Paged<Item> {
  const start = Number(wanted.cursor ?? 0);
  return paged(all.slice(start, start + wanted.limit), all.length, wanted);
}
