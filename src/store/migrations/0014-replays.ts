import type { Migration } from "./migration.js";

export const replays: Migration = () => [];
