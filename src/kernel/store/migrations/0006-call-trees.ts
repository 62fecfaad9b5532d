import type { Migration } from "./migration.js";

export const callTrees: Migration = () => [
  "alter table receipts add column lent_by text",
  "alter table receipts add column usage text",
  "create index directory_by_type on directory (type)",
];
