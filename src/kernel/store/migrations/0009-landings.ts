import type { Migration } from "./migration.js";

export const landings: Migration = () => [
  "alter table tasks add column lease_target text",
  "alter table tasks add column landing text",
  "create table landings_under_way (task_id text primary key, receipt text not null, outcome text not null)",
];
