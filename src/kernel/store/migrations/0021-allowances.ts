import type { Migration } from "./migration.js";

export const allowances: Migration = ({ long }) => [
  `alter table tokens add column allowance ${long}`,
  "create index tokens_by_parent on tokens (parent, expires_at) where revoked_at is null",
  `create table stored_bytes (
    day integer not null,
    account text not null,
    bytes ${long} not null,
    changed_at text not null,
    primary key (day, account)
  )`,
  "create index stored_bytes_by_change on stored_bytes (day, changed_at)",
];
