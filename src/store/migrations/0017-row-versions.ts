import type { Migration } from "./migration.js";

export const rowVersions: Migration = () => [];
