import type { Migration } from "./migration.js";

/** Rows are hashed and audited, which SQL cannot do, so this only asks the next start to weigh them again. */
export const effects: Migration = () => [
  `insert into settings (name, value)
    select 'effects_to_correct', 'yes' where exists (select 1 from directory where type = 'http')`,
];
