import { z } from "zod";
import { Change, capability } from "../../../kernel/capability.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { parseStored } from "../../../kernel/json.js";
import { untilDirectoryChanges } from "../../../kernel/rows/change-feed.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { DRAFT_FIELDS } from "../../../kernel/rows/draft.js";
import type { Database } from "../../../kernel/store/store.js";
import { now } from "../../../util/time.js";
import { MANAGING } from "./managing.js";
import { REMOVAL_ARGS, removeSource } from "./removal.js";

const ORIGINS = "/api/directory/-/origins";
const provider = DRAFT_FIELDS.provider.unwrap().describe("whose API it describes");

const ORIGIN = {
  source: z.string().min(1).max(500).describe("the source that its rows were merged as"),
  provider,
  locations: z
    .array(z.url({ protocol: /^(?:https?|file)$/, error: "give an http, https or file address" }))
    .describe("the addresses of its files; none if it cannot be read again"),
  base_url: z.string().optional().describe("what replaced its server address"),
  auth: z.string().optional().describe("what replaced its security schemes"),
  tier: DRAFT_FIELDS.tier,
  ontology: DRAFT_FIELDS.ontology,
};

/** Where a description was read, and how its rows were made: all that it takes to import it again. */
export type Origin = z.output<z.ZodObject<typeof ORIGIN>>;
/** `taken_over`: another description has since claimed some of its rows, and a sync would claim them back. */
export type OriginView = Origin & { rows: number; taken_over: boolean; synced_at?: string };

async function countRows(db: Database, source: string): Promise<number> {
  const { count } = await db
    .selectFrom("imported_rows")
    .select(({ fn }) => fn.countAll().as("count"))
    .where("source", "=", source)
    .executeTakeFirstOrThrow();
  return Number(count);
}

async function allOrigins(db: Database, count = countRows): Promise<OriginView[]> {
  const views: OriginView[] = [];
  for (const record of await db.selectFrom("import_origins").selectAll().orderBy("source").execute()) {
    const rows = await count(db, record.source);
    if (rows > 0)
      views.push({ ...parseStored<Origin>(record.origin), rows, taken_over: rows < record.row_count });
  }
  return views;
}

async function saveOrigin(db: Database, origin: Origin): Promise<void> {
  const { source, provider, locations } = origin;
  // A description whose title changed has a new source name, so its old origin is forgotten.
  for (const other of await allOrigins(db)) {
    const isRead = other.locations.length > 0 && other.locations.every((file) => locations.includes(file));
    if (other.taken_over && other.provider === provider && isRead)
      await db.deleteFrom("import_origins").where("source", "=", other.source).execute();
  }
  const columns = {
    provider,
    row_count: await countRows(db, source),
    origin: JSON.stringify({ ...origin, synced_at: now() }),
  };
  await db
    .insertInto("import_origins")
    .values({ source, ...columns })
    .onConflict((conflict) => conflict.column("source").doUpdateSet(columns))
    .execute();
}

export async function requireOrigin(db: Database, source: string): Promise<OriginView> {
  const origin = (await allOrigins(db)).find((other) => other.source === source);
  if (origin) return origin;
  throw new GrammarError(
    "not_found",
    `No description is remembered as ${quoted(source)}.`,
    "See the sources with DIR_ORIGINS.",
  );
}

async function countsBySource(db: Database): Promise<Map<string, number>> {
  const counts = await db
    .selectFrom("imported_rows")
    .select(({ fn }) => ["source", fn.countAll().as("count")])
    .groupBy("source")
    .execute();
  return new Map(counts.map(({ source, count }) => [source, Number(count)]));
}

/** The owner's `grammar sync` imports whatever an origin names, so no token may write one. */
export function originCapabilities(directory: Directory) {
  const { db } = directory.store;
  const counts = untilDirectoryChanges(db, countsBySource);
  return [
    capability({
      ...MANAGING,
      key: "DIR_ORIGINS",
      what: "List where the imported OpenAPI descriptions came from.",
      whenToUse: "the owner wants to know what `grammar sync` will read again.",
      args: {},
      example: "",
      tests: ["each source, with its addresses and options.", "expect type(origins) == 'array'"],
      effect: "read",
      routes: [`GET ${ORIGINS}`],
      access: "owner",
      async run() {
        const known = await counts();
        return { origins: await allOrigins(db, async (_, source) => known.get(source) ?? 0) };
      },
    }),
    capability({
      ...MANAGING,
      key: "DIR_ORIGIN_PUT",
      what: "Record where an imported OpenAPI description came from.",
      whenToUse: "an import has just merged its rows. The importers call it themselves.",
      args: ORIGIN,
      definesRows: true,
      example: 'openapi:shop:Shop|shop|["https://shop.example/openapi.yaml"]',
      tests: ["the source.", "expect source != null"],
      effect: "write",
      routes: [`PUT ${ORIGINS}`],
      largeBody: true,
      access: "owner",
      run(origin) {
        return new Change(async ({ db }) => {
          await saveOrigin(db, origin);
          return { source: origin.source };
        });
      },
    }),
    capability({
      ...MANAGING,
      key: "DIR_ORIGIN_DELETE",
      what: "Forget where a provider's OpenAPI descriptions came from. Its rows stay, unless you say otherwise.",
      whenToUse: "`grammar sync` should no longer read them.",
      args: {
        provider,
        source: ORIGIN.source.optional().describe("only this one of its descriptions"),
        with_rows: z.boolean().default(false).describe("also remove their rows, edited or not"),
        ...REMOVAL_ARGS,
      },
      example: "shop",
      tests: ["the sources forgotten.", "expect type(forgotten) == 'array'"],
      effect: "destructive",
      routes: [`DELETE ${ORIGINS}/:provider`],
      timeoutMs: 600_000,
      access: "owner",
      run: ({ provider, source, with_rows, ...options }, { caller }) =>
        removeSource(directory, caller, options, {
          async find() {
            const stored = await db
              .selectFrom("import_origins")
              .select("source")
              .where("provider", "=", provider)
              .execute();
            const forgotten = stored
              .flatMap((each) => (!source || each.source === source ? each.source : []))
              .sort();
            if (forgotten.length === 0)
              throw new GrammarError(
                "not_found",
                `No description is remembered for ${quoted(provider)}.`,
                "See the names with `grammar sync --dry-run`.",
              );
            return { keys: with_rows ? await keysFrom(db, forgotten) : [], facts: { provider, forgotten } };
          },
          async forget({ db }, { forgotten }) {
            await db.deleteFrom("import_origins").where("source", "in", forgotten).execute();
            if (with_rows) await db.deleteFrom("imported_rows").where("source", "in", forgotten).execute();
          },
        }),
    }),
  ];
}

async function keysFrom(db: Database, sources: string[]): Promise<string[]> {
  const rows = await db
    .selectFrom("imported_rows")
    .innerJoin("directory", "directory.key", "imported_rows.key")
    .select("directory.key")
    .distinct()
    .where("source", "in", sources)
    // A key may since have gone to a row of another kind.
    .where("type", "=", "http")
    .execute();
  return rows.map(({ key }) => key);
}
