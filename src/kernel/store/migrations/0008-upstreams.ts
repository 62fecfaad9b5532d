import type { Migration } from "./migration.js";

export const upstreams: Migration = () => [
  `create table upstreams (
    name text primary key,
    hash text not null,
    synced_at text not null,
    state text not null
  )`,
];
