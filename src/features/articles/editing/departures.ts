import { GrammarError } from "../../../kernel/errors.js";
import type { Database } from "../../../kernel/store/store.js";
import { type Article, findBlocks } from "../queries.js";
import type { Rights } from "../rights.js";
import type { DepartureRecord } from "../tables.js";
import type { RefusalDetails } from "../views.js";

const HOW_IT_LEFT: Record<DepartureRecord["fate"], string> = {
  merged: "was merged into another block in",
  copied: "was replaced by a copy in",
  deleted: "was deleted from",
};

/** How a block last left this article, or any article, as far as the caller may know. */
export async function findDeparture(
  db: Database,
  block_id: string,
  slug: string | undefined,
  rights: Rights,
): Promise<DepartureRecord | undefined> {
  const all = db.selectFrom("block_departures").selectAll().where("block_id", "=", block_id);
  const departures = await (slug ? all.where("slug", "=", slug) : all).orderBy("revision", "desc").execute();
  return departures.find((departure) => rights.reads(departure));
}

/** The refusal of a change to a block that has left. It names the block that has its words now, if any. */
async function departed(db: Database, first: DepartureRecord, rights: Rights): Promise<GrammarError> {
  const { block_id, slug, fate } = first;
  let { successor } = first;
  while (successor) {
    const next = await findDeparture(db, successor, slug, rights);
    if (!next) break;
    successor = next.successor;
  }
  const [now] = await findBlocks(db, successor ? [successor] : [], rights);
  const details = { fate } satisfies RefusalDetails;
  return new GrammarError(
    "STALE",
    `The block ${block_id} ${HOW_IT_LEFT[fate]} ${slug}.${now ? ` Its words are now in ${now.block_id}.` : ""}`,
    now
      ? "Apply your change to the content in this answer, and send it again with its block_id and current_hash."
      : "Read the article again. BLOCK_REUSE puts a deleted block back.",
    {
      ...details,
      ...(now && { block_id: now.block_id, current_hash: now.content_hash, content: now.content }),
    },
  );
}

/** The refusal for a block that an article does not hold: `STALE` if it once did. */
export async function notHeld(
  db: Database,
  block_id: string,
  slug: string,
  rights: Rights,
): Promise<GrammarError> {
  const departure = await findDeparture(db, block_id, slug, rights);
  if (departure) return departed(db, departure, rights);
  return new GrammarError(
    "not_found",
    `${slug} does not hold the block ${block_id}.`,
    "Read the article's graph again with BLOCK_GRAPH.",
  );
}

/** The refusal for a block that no article holds. */
export async function heldByNone(db: Database, block_id: string, rights: Rights): Promise<GrammarError> {
  const departure = await findDeparture(db, block_id, undefined, rights);
  if (departure) return departed(db, departure, rights);
  return new GrammarError(
    "STALE",
    `The block ${block_id} is in no article any more: it was merged or deleted, or its article was.`,
    "Read the article again. BLOCK_REUSE puts a deleted block back.",
  );
}

/**
 * For each block that has left, the block after which it would stand now: the one that it followed, or whatever has
 * taken that one's place. Where that is unknown, it is the article's last.
 */
export async function formerPlaces(
  db: Database,
  { slug, entries }: Article,
): Promise<(id: string) => string> {
  const departures = await db
    .selectFrom("block_departures")
    .select(["block_id", "successor", "preceded_by"])
    .where("slug", "=", slug)
    .execute();
  const byId = new Map(departures.map((departure) => [departure.block_id, departure]));
  const held = new Set(["", ...entries.map(({ id }) => id)]);
  return (id) => {
    const passed = new Set<string>();
    let place = byId.get(id)?.preceded_by;
    while (typeof place === "string" && !passed.has(place)) {
      if (held.has(place)) return place;
      passed.add(place);
      const gone = byId.get(place);
      place = gone?.successor ?? gone?.preceded_by;
    }
    return entries.at(-1)?.id ?? "";
  };
}

/** The blocks that were merged into this one, however long ago, which the caller may read. Latest first. */
export async function originsOf(db: Database, block_id: string, rights: Rights): Promise<string[]> {
  const origins = await db
    .selectFrom("block_origins")
    .select("origin_id")
    .where("block_id", "=", block_id)
    .orderBy("revision", "desc")
    .orderBy("origin_id")
    .execute();
  const ids = origins.map(({ origin_id }) => origin_id);
  return (await findBlocks(db, ids, rights)).map((block) => block.block_id);
}
