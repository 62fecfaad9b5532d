import type { Migration } from "./migration.js";

export const replays: Migration = () => [
  "alter table receipts add column preview integer not null default 0",
  "update receipts set preview = 1 where first_seq in (select seq from audit where action = 'shape')",
  "create index receipts_by_replay_of on receipts (replay_of) where replay_of is not null",
];
