import type { Migration } from "./migration.js";

export const tokenVault: Migration = () => ["alter table tokens add column vault text"];
