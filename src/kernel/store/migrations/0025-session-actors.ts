import type { Migration } from "./migration.js";

export const sessionActors: Migration = () => [
  "alter table sessions add column actor text not null default 'owner'",
  "create index sessions_by_actor on sessions (actor, kind, expires_at)",
];
