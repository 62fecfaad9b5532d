import type { Migration } from "./migration.js";

export const testDefinitions: Migration = () => ["alter table tasks add column definition text"];
