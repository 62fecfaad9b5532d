import type { Migration } from "./migration.js";

export const embeddings: Migration = () => [
  `create table embeddings (
    model text not null,
    row_hash text not null,
    text_hash text not null,
    vector text not null,
    primary key (model, row_hash)
  )`,
  "create index embeddings_by_text on embeddings (model, text_hash)",
  "create table embedding_models (model text primary key, used_at text not null)",
];
