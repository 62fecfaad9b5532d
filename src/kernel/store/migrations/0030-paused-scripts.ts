import type { Migration } from "./migration.js";

export const pausedScripts: Migration = () => [
  `create table paused_scripts (
    hash text primary key,
    receipt text not null,
    history text not null,
    resumed_by text,
    at text not null
  )`,
];
