import type { Migration } from "./migration.js";

export const nodeKeys: Migration = () => ["alter table nodes add column key_marks text"];
