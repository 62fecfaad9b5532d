import type { Migration } from "./migration.js";

export const importOrigins: Migration = () => [
  `create table import_origins (
    source text primary key,
    provider text not null,
    row_count integer not null,
    origin text not null
  )`,
];
