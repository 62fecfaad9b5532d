import { sql } from "kysely";
import { now } from "../../util/time.js";
import { GrammarError } from "../errors.js";
import { directoryAndLedger } from "./migrations/0001-directory-and-ledger.js";
import { authority } from "./migrations/0002-authority.js";
import { objects } from "./migrations/0003-objects.js";
import { work } from "./migrations/0004-work.js";
import { blocks } from "./migrations/0005-blocks.js";
import { callTrees } from "./migrations/0006-call-trees.js";
import { tokenVault } from "./migrations/0007-token-vault.js";
import { upstreams } from "./migrations/0008-upstreams.js";
import { landings } from "./migrations/0009-landings.js";
import { receiptFilters } from "./migrations/0010-receipt-filters.js";
import { embeddings } from "./migrations/0011-embeddings.js";
import { nodeKeys } from "./migrations/0012-node-keys.js";
import { importOrigins } from "./migrations/0013-import-origins.js";
import { replays } from "./migrations/0014-replays.js";
import { audiences } from "./migrations/0015-audiences.js";
import { effects } from "./migrations/0016-effects.js";
import { articleSources } from "./migrations/0017-article-sources.js";
import { testDefinitions } from "./migrations/0018-test-definitions.js";
import { searchIndex } from "./migrations/0019-search-index.js";
import { chainLinking } from "./migrations/0020-chain-linking.js";
import { allowances } from "./migrations/0021-allowances.js";
import { taskMachines } from "./migrations/0022-task-machines.js";
import { grants } from "./migrations/0023-grants.js";
import { machines } from "./migrations/0024-machines.js";
import { sessionActors } from "./migrations/0025-session-actors.js";
import { articleChanges } from "./migrations/0026-article-changes.js";
import { feedbackAuthors } from "./migrations/0027-feedback-authors.js";
import { articleRenderings } from "./migrations/0028-article-renderings.js";
import { outputSchemas } from "./migrations/0029-output-schemas.js";
import { pausedScripts } from "./migrations/0030-paused-scripts.js";
import { tasksByMachine } from "./migrations/0031-tasks-by-machine.js";
import type { Dialect, Migration } from "./migrations/migration.js";
import type { Database, Store } from "./store.js";

export const MIGRATIONS: Migration[] = [
  directoryAndLedger,
  authority,
  objects,
  work,
  blocks,
  callTrees,
  tokenVault,
  upstreams,
  landings,
  receiptFilters,
  embeddings,
  nodeKeys,
  importOrigins,
  replays,
  audiences,
  effects,
  articleSources,
  testDefinitions,
  searchIndex,
  chainLinking,
  allowances,
  taskMachines,
  grants,
  machines,
  sessionActors,
  articleChanges,
  feedbackAuthors,
  articleRenderings,
  outputSchemas,
  pausedScripts,
  tasksByMachine,
];

export const DIALECTS: Record<Store["kind"], Dialect> = {
  sqlite: {
    kind: "sqlite",
    long: "integer",
    appendOnly: (table) =>
      ["update", "delete"].map(
        (change) => `create trigger ${table}_refuses_${change} before ${change} on ${table}
          begin select raise(abort, '${table} is append-only'); end`,
      ),
  },
  postgres: {
    kind: "postgres",
    long: "bigint",
    appendOnly: (table) => [
      `create function ${table}_refuse() returns trigger language plpgsql
        as $$ begin raise exception '${table} is append-only'; end $$`,
      `create trigger ${table}_refuses_change before update or delete or truncate on ${table}
        for each statement execute function ${table}_refuse()`,
    ],
  },
};

const MIGRATION_LOCK = 0x6772616d;

/** The number of migrations that this version knows. */
export const FORMAT = MIGRATIONS.length;

/** Brings the schema up to date in one transaction, so that nodes may start at the same moment. */
export function migrate(store: Store): Promise<void> {
  return store.transaction(({ db }) => migrateTo(FORMAT, { db, kind: store.kind }));
}

/** Runs inside the caller's transaction. A backup is copied at its own format, which may be an older one. */
export async function migrateTo(format: number, { db, kind }: Pick<Store, "db" | "kind">): Promise<void> {
  await excludeMigrations({ db, kind });
  await sql`create table if not exists migrations (version integer primary key, applied_at text not null)`.execute(
    db,
  );
  const applied = await readFormat(db);
  for (const [index, migration] of MIGRATIONS.slice(0, format).entries()) {
    if (index < applied) continue;
    for (const statement of migration(DIALECTS[kind])) await sql.raw(statement).execute(db);
    await db
      .insertInto("migrations")
      .values({ version: index + 1, applied_at: now() })
      .execute();
  }
}

/** Makes other processes wait to migrate until this transaction ends. */
export async function excludeMigrations({ db, kind }: Pick<Store, "db" | "kind">): Promise<void> {
  if (kind === "postgres") await sql`select pg_advisory_xact_lock(${MIGRATION_LOCK})`.execute(db);
}

/** Refuses a database that is newer than this program. */
export async function readFormat(db: Database): Promise<number> {
  const applied = (await db.selectFrom("migrations").select("version").execute()).length;
  if (applied <= FORMAT) return applied;
  throw new GrammarError(
    "unavailable",
    `The database is at format ${applied}, and this version of grammar knows only ${FORMAT}.`,
    "Upgrade grammar. The database was not changed.",
  );
}
