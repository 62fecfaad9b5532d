import type { Migration } from "./migration.js";

export const articleRenderings: Migration = () => [
  "create table article_renderings (slug text primary key, code text not null, packed text not null)",
];
