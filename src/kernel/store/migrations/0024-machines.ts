import type { Migration } from "./migration.js";

export const machines: Migration = () => [
  `create table machines (
    id text primary key,
    name text not null unique,
    hash text not null unique,
    created_at text not null,
    seen_at text,
    facts text,
    link text,
    node text
  )`,
  "alter table directory add column machine text",
];
