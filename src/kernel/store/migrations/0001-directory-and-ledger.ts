import type { Migration } from "./migration.js";

export const directoryAndLedger: Migration = ({ long, appendOnly }) => [
  "create table settings (name text primary key, value text not null)",
  `create table counters (name text primary key, value ${long} not null)`,
  "insert into counters (name, value) values ('directory', 0), ('chain', 0)",

  // The large columns come last, so that SQLite reads the others without their overflow pages.
  `create table directory (
    key text primary key,
    type text not null,
    target text not null,
    ontology text not null,
    provider text not null,
    tier text not null,
    effect text not null,
    sensitive integer not null,
    enabled integer not null,
    timeout_ms integer not null,
    hash text not null,
    author text not null,
    test_state text not null,
    tested_at text,
    test_receipt text,
    created_at text not null,
    updated_at text not null,
    auth text,
    server text,
    content text not null,
    invocation_curl text not null,
    last_response text,
    input_schema text not null
  )`,
  `create table directory_changes (key text primary key, version ${long} not null)`,
  "create index directory_changes_by_version on directory_changes (version)",
  `create table imported_rows (
    source text not null,
    key text not null,
    part_hashes text not null,
    primary key (source, key)
  )`,

  `create table audit (
    seq ${long} primary key,
    v integer not null,
    at text not null,
    actor text not null,
    action text not null,
    subject text,
    receipt text,
    state text,
    task text,
    input_digest text,
    output_digest text,
    supersedes ${long},
    prev_hash text not null,
    hash text not null
  )`,
  ...appendOnly("audit"),
  `create table payloads (seq ${long} primary key, salt text not null, input text, output text)`,
  `create table receipts (
    first_seq ${long} primary key,
    seq ${long} not null,
    id text not null unique,
    key text,
    row_hash text,
    actor text not null,
    state text not null,
    error text,
    at text not null,
    ms double precision,
    parent text,
    node text
  )`,
  "create index receipts_by_parent on receipts (parent) where parent is not null",
  "create index receipts_by_node on receipts (node) where node is not null",
  "create table nodes (id text primary key, machine text not null, pid integer not null, seen_at text not null)",

  "create table vault (name text primary key, hosts text not null, sealed text not null, updated_at text not null)",
];
