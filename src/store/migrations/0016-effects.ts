import type { Migration } from "./migration.js";

export const effects: Migration = () => [];
