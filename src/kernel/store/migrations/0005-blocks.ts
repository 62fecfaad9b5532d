import type { Migration } from "./migration.js";

export const blocks: Migration = ({ long }) => [
  "insert into counters (name, value) values ('blocks', 0)",
  `create table articles (
    slug text primary key,
    title text not null,
    public integer not null,
    body_hash text not null,
    block_count integer not null,
    revision ${long} not null,
    updated_at text not null
  )`,
  `create table article_blocks (
    slug text not null,
    position integer not null,
    block_id text not null,
    separator_after text not null,
    primary key (slug, position)
  )`,
  "create unique index block_holders on article_blocks (block_id, slug)",
  "create table article_imports (slug text primary key, markdown text not null, file text)",
  `create table article_images (
    slug text not null,
    path text not null,
    mime_type text not null,
    hash text not null,
    base64 text not null,
    primary key (slug, path)
  )`,
  `create table blocks (
    block_id text primary key,
    current_version integer not null,
    revision ${long} not null,
    content_hash text not null,
    content text not null
  )`,
  "create index blocks_by_revision on blocks (revision)",
  `create table block_versions (
    block_id text not null,
    version integer not null,
    public integer not null,
    audience text not null,
    action text not null,
    actor text not null,
    receipt text,
    at text not null,
    content_hash text not null,
    content text not null,
    primary key (block_id, version)
  )`,
  `create table block_feedback (
    id text primary key,
    seq ${long} not null unique,
    type text not null,
    block_id text not null,
    version integer not null,
    content_hash text not null,
    kind text,
    article_slug text,
    reply_to text,
    actor text not null,
    verified integer not null,
    state text not null,
    hidden integer not null,
    public integer not null,
    audience text not null,
    fingerprint text unique,
    receipt text not null,
    at text not null,
    body text not null,
    payload text
  )`,
  "create index feedback_by_block on block_feedback (block_id, seq)",
  "create index feedback_by_state on block_feedback (state, seq)",
  "create index feedback_by_receipt on block_feedback (receipt)",
  "create index feedback_replies on block_feedback (reply_to) where reply_to is not null",
  "alter table tokens add column invitation text",
];
