import type { Migration } from "./migration.js";

export const authority: Migration = ({ long }) => [
  `create table tokens (
    id text primary key,
    hash text not null unique,
    name text,
    scope text not null,
    parent text,
    lineage text not null,
    approve text,
    rate integer,
    uses ${long},
    uses_left ${long},
    created_at text not null,
    expires_at text,
    revoked_at text
  )`,
  "create table sessions (hash text primary key, kind text not null, expires_at text not null)",
  `create table idempotency_keys (
    hash text primary key,
    request_hash text not null,
    receipt text not null,
    node text not null,
    at text not null
  )`,
  "create index idempotency_keys_by_time on idempotency_keys (at)",

  "alter table receipts add column task text",
  "alter table receipts add column replay_of text",
  "alter table receipts add column repairs text",
  "alter table receipts add column expires_at text",
  "create index receipts_by_actor on receipts (actor, first_seq)",
  "create index receipts_by_task on receipts (task) where task is not null",
  "create index receipts_by_repair on receipts (repairs) where repairs is not null",
  "create index receipts_by_expiry on receipts (expires_at) where expires_at is not null",
  "create index audit_by_task on audit (task, seq) where task is not null",
];
