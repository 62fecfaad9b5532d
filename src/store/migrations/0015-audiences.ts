import type { Migration } from "./migration.js";

export const audiences: Migration = () => [];
