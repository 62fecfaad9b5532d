import type { Migration } from "./migration.js";

export const tasksByMachine: Migration = () => [
  "create index tasks_by_machine on tasks (state, machine) where machine is not null",
];
