import type { Migration } from "./migration.js";

export const receiptFilters: Migration = () => [
  "create index receipts_by_key on receipts (key, first_seq)",
  // Most calls end well, and those are found at once without an index.
  "create index receipts_by_trouble on receipts (state, first_seq) where state <> 'ok'",
  "create index if not exists receipts_by_time on receipts (at)",
];
