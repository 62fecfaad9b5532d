import type { Migration } from "./migration.js";

export const articleSources: Migration = () => ["alter table article_imports add column source text"];
