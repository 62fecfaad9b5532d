import type { Migration } from "./migration.js";

export const objects: Migration = ({ long, appendOnly }) => [
  `create table objects (
    path text primary key,
    version ${long} not null,
    whole_version ${long} not null,
    hash text,
    content text
  )`,
  `create table object_versions (
    path text not null,
    version ${long} not null,
    whole_version ${long} not null,
    hash text,
    bytes integer not null,
    actor text,
    receipt text,
    at text not null,
    kept_start integer not null,
    kept_end integer not null,
    middle text not null,
    primary key (path, version)
  )`,
  "create index object_versions_by_hash on object_versions (path, hash)",
  ...appendOnly("object_versions"),
  `create table claims (
    path text not null,
    actor text not null,
    holder text not null,
    expires_at text not null,
    primary key (path, actor, holder)
  )`,
  "create index claims_by_expiry on claims (expires_at)",
];
