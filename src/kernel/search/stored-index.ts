import { nextTurn, pacer } from "../../util/time.js";
import { randomHex, sha256 } from "../hash.js";
import { tryParseJson } from "../json.js";
import type { Summary } from "../rows/catalog.js";
import { directoryVersion } from "../rows/change-feed.js";
import { readSetting, writeSetting } from "../store/queries.js";
import type { Database, Store } from "../store/store.js";
import type { SearchIndex } from "./index.js";
import { type Contents, readContents, writeContents } from "./index-format.js";

/** Each part is one row of the database, and is written in a transaction of its own. */
const PART_BYTES = 256 * 1024;
/** A small directory needs no copy. A copy is kept close, since a server that sleeps reads the changes at each wake. */
const WORTH_SAVING = { rows: 500, changes: 50 };
const ROWS_PER_READ = 500;
/** The settings that name the copy in force, and the copy that is being written. */
const HEAD = "search_index";
const WRITER = "search_index_writer";

/** `version` is the directory's, and `parts` has the hash of each part. */
type Head = { copy: string; code: string; version: number; parts: string[] };

/** Another node has begun a later copy, or the database has been replaced. */
class Superseded extends Error {}

/**
 * A copy of the search index in the database. It is right as of one version of the directory, so its reader applies
 * the changes since. A copy that other code made, or that is not whole, is never used.
 */
export class StoredIndex {
  /** The copy that this process failed to load. */
  private damaged?: string;
  /** The last question to which `isBehindBy` said no. Asking again would read every change again. */
  private notBehind?: string;

  constructor(
    private readonly store: Store,
    /** Differs between any two programs that might index a row differently. */
    private readonly code: string,
  ) {}

  async load(): Promise<(Contents & { version: number }) | undefined> {
    const head = await this.usableHead();
    if (!head) return undefined;
    const lines = await this.readLines(head);
    if (lines) return { ...(await readContents(lines)), version: head.version };
    this.damaged = head.copy;
    // A newer copy may have replaced it while it was read.
    return this.load();
  }

  /** Whether a start would have to read this many rows: by default, enough to be worth saving. */
  async isBehindBy(rows?: number): Promise<boolean> {
    const head = await this.usableHead();
    const from = head?.version ?? -1;
    const question = [rows, from, await directoryVersion(this.store.db)].join();
    if (question === this.notBehind) return false;
    const last = await this.store.db
      .selectFrom("directory_changes")
      .select("version")
      .where("version", ">", from)
      .limit(1)
      .offset((rows ?? (head ? WORTH_SAVING.changes : WORTH_SAVING.rows)) - 1)
      .execute();
    if (last.length === 0) this.notBehind = question;
    return last.length > 0;
  }

  /** The copy in force stays so until the new one is whole. Of two nodes that save at once, the later one wins. */
  async save(index: SearchIndex, signal: AbortSignal): Promise<void> {
    const copy = randomHex(8);
    await this.store.transaction(({ db }) => writeSetting(db, WRITER, copy));
    try {
      await this.deleteUnused(copy, signal);
      try {
        await this.write(copy, index, signal);
      } finally {
        await this.deleteUnused(copy, signal);
      }
    } catch (error) {
      if (!(error instanceof Superseded)) throw error;
    }
  }

  private async usableHead(): Promise<Head | undefined> {
    const head = await readHead(this.store.db);
    if (head?.code !== this.code || head.copy === this.damaged) return undefined;
    return head.version <= (await directoryVersion(this.store.db)) ? head : undefined;
  }

  private async readLines({ copy, parts }: Head): Promise<string[] | undefined> {
    const bodies = this.store.db.selectFrom("search_index").select("body").where("copy", "=", copy);
    const pace = pacer();
    const lines: string[] = [];
    let unfinished = "";
    for (const [part, hash] of parts.entries()) {
      const stored = await bodies.where("part", "=", part).executeTakeFirst();
      if (!stored || sha256(stored.body) !== hash) return undefined;
      const more = stored.body.split("\n");
      more[0] = unfinished + more[0];
      unfinished = more.pop() as string;
      for (const line of more) lines.push(line);
      await pace();
    }
    return lines;
  }

  private write(copy: string, index: SearchIndex, signal: AbortSignal): Promise<void> {
    return index.withSnapshot(async (snapshot) => {
      const version = await directoryVersion(this.store.db);
      const outdated = await this.outdatedIn(snapshot.summaries, signal);
      const parts: string[] = [];
      for await (const body of partsOf(writeContents({ ...snapshot, outdated }))) {
        const part = parts.push(sha256(body)) - 1;
        await this.asWriter(copy, signal, (db) =>
          db.insertInto("search_index").values({ copy, part, body }).execute(),
        );
      }
      const head: Head = { copy, code: this.code, version, parts };
      await this.asWriter(copy, signal, (db) => writeSetting(db, HEAD, JSON.stringify(head)));
    });
  }

  /**
   * The keys at which the summaries differ from the table. So a copy is right whatever its process had missed, as when
   * the database was restored beneath it. Agents count too, since their secrets depend on each node's settings.
   */
  private async outdatedIn(summaries: Summary[], signal: AbortSignal): Promise<string[]> {
    const pace = pacer();
    const unseen = new Map<string, Summary>();
    for (const summary of summaries) {
      unseen.set(summary.key, summary);
      if (unseen.size % ROWS_PER_READ === 0) await pace();
    }
    const outdated: string[] = [];
    const page = this.store.db
      .selectFrom("directory")
      .select(["key", "hash", "test_state"])
      .orderBy("key")
      .limit(ROWS_PER_READ);
    for (let after: string | undefined = ""; after !== undefined; await pace()) {
      signal.throwIfAborted();
      const records: Pick<Summary, "key" | "hash" | "test_state">[] = await page
        .where("key", ">", after)
        .execute();
      for (const { key, hash, test_state } of records) {
        const held = unseen.get(key);
        if (held?.hash !== hash || held.test_state !== test_state || held.type === "agent")
          outdated.push(key);
        unseen.delete(key);
      }
      after = records[ROWS_PER_READ - 1]?.key;
    }
    return [...outdated, ...unseen.keys()];
  }

  /** Deletes the parts of replaced copies, and of those that were cut short. */
  private async deleteUnused(writer: string, signal: AbortSignal): Promise<void> {
    const { db } = this.store;
    const inForce = (await readHead(db))?.copy ?? "";
    const unused = await db
      .selectFrom("search_index")
      .select(["copy", "part"])
      .where("copy", "!=", inForce)
      .execute();
    for (const { copy, part } of unused) {
      await this.asWriter(writer, signal, (db) =>
        db.deleteFrom("search_index").where("copy", "=", copy).where("part", "=", part).execute(),
      );
    }
  }

  private async asWriter(
    copy: string,
    signal: AbortSignal,
    change: (db: Database) => Promise<unknown>,
  ): Promise<void> {
    await nextTurn();
    signal.throwIfAborted();
    await this.store.transaction(async ({ db }) => {
      // An update, so that a rival waits for this commit.
      const own = db
        .updateTable("settings")
        .set({ value: copy })
        .where("name", "=", WRITER)
        .where("value", "=", copy);
      if (!(await own.returning("name").executeTakeFirst())) throw new Superseded();
      await change(db);
    });
  }
}

async function readHead(db: Database): Promise<Head | undefined> {
  return tryParseJson((await readSetting(db, HEAD)) ?? "") as Head | undefined;
}

async function* partsOf(texts: Iterable<string>): AsyncGenerator<string> {
  const pace = pacer();
  let rest = "";
  for (const text of texts) {
    for (rest += text; rest.length > PART_BYTES; rest = rest.slice(PART_BYTES))
      yield rest.slice(0, PART_BYTES);
    await pace();
  }
  yield rest;
}
