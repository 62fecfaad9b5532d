import type { Migration } from "./migration.js";

export const outputSchemas: Migration = () => ["alter table directory add column output_schema text"];
