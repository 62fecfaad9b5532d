import type { Migration } from "./migration.js";

export const taskMachines: Migration = () => ["alter table tasks add column machine text"];
