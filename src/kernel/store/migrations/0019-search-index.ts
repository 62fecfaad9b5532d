import type { Migration } from "./migration.js";

export const searchIndex: Migration = () => [
  `create table search_index (
    copy text not null,
    part integer not null,
    body text not null,
    primary key (copy, part)
  )`,
];
