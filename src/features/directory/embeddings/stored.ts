import { directoryVersion } from "../../../kernel/rows/change-feed.js";
import { readSetting, writeSetting } from "../../../kernel/store/queries.js";
import type { Store } from "../../../kernel/store/store.js";
import { nextTurn, now, secondsFromNow } from "../../../util/time.js";
import type { Vector } from "./vectors.js";

const COMPLETE = "embedded through";
const PAGE = 500;
const DAY_SECONDS = 24 * 60 * 60;
const UNUSED_MODEL_SECONDS = 30 * DAY_SECONDS;

type StoredVector = { row_hash: string; text_hash: string; vector: Vector };

/** One model's vectors in the database, where every node finds them. */
export class StoredVectors {
  constructor(
    private readonly store: Store,
    private readonly model: string,
  ) {}

  /** A vector of another size came from another model of the same name, and counts as missing. */
  async find(
    by: "row_hash" | "text_hash",
    hashes: string[],
    dimensions: number,
  ): Promise<Map<string, Vector>> {
    const records = await this.store.db
      .selectFrom("embeddings")
      .select([`${by} as hash`, "vector"])
      .where("model", "=", this.model)
      .where(by, "in", hashes)
      .execute();
    return new Map(
      records
        .map(({ hash, vector }) => [hash, new Int8Array(Buffer.from(vector, "base64"))] as const)
        .filter(([, vector]) => vector.length === dimensions),
    );
  }

  async save(made: StoredVector[]): Promise<void> {
    const records = made.map((each) => ({
      ...each,
      model: this.model,
      vector: Buffer.from(each.vector).toString("base64"),
    }));
    // One order on every node, so that two which save the same rows cannot deadlock.
    records.sort((first, second) => (first.row_hash < second.row_hash ? -1 : 1));
    await this.store.transaction(({ db }) =>
      db
        .insertInto("embeddings")
        .values(records)
        .onConflict((clash) =>
          clash.columns(["model", "row_hash"]).doUpdateSet((row) => ({ vector: row.ref("excluded.vector") })),
        )
        .execute(),
    );
  }

  async noteUse(): Promise<void> {
    const used_at = now();
    await this.store.transaction(({ db }) =>
      db
        .insertInto("embedding_models")
        .values({ model: this.model, used_at })
        .onConflict((clash) =>
          clash
            .column("model")
            .doUpdateSet({ used_at })
            .where("embedding_models.used_at", "<", secondsFromNow(-DAY_SECONDS)),
        )
        .execute(),
    );
  }

  directoryVersion(): Promise<number> {
    return directoryVersion(this.store.db);
  }

  /** Whether every row had a vector when the directory was last as it is now. */
  async isComplete(): Promise<boolean> {
    return (await readSetting(this.store.db, COMPLETE)) === `${await this.directoryVersion()} ${this.model}`;
  }

  async noteComplete(version: number): Promise<void> {
    const value = `${version} ${this.model}`;
    if (value !== (await readSetting(this.store.db, COMPLETE)))
      await this.store.transaction(({ db }) => writeSetting(db, COMPLETE, value));
  }

  /** Deletes the vectors of rows that are gone, and of models that no node has used for a month. */
  async prune(current: Set<string>, signal: AbortSignal): Promise<void> {
    await this.keepOnly(this.model, current, signal);
    const unused = await this.store.db
      .selectFrom("embedding_models")
      .select("model")
      .where("used_at", "<", secondsFromNow(-UNUSED_MODEL_SECONDS))
      .execute();
    for (const { model } of unused) {
      await this.keepOnly(model, new Set(), signal);
      await this.store.transaction(({ db }) =>
        db.deleteFrom("embedding_models").where("model", "=", model).execute(),
      );
    }
  }

  private async keepOnly(model: string, kept: Set<string>, signal: AbortSignal): Promise<void> {
    for (let after: string | undefined = ""; after !== undefined; await nextTurn()) {
      signal.throwIfAborted();
      const page: { row_hash: string }[] = await this.store.db
        .selectFrom("embeddings")
        .select("row_hash")
        .where("model", "=", model)
        .where("row_hash", ">", after)
        .orderBy("row_hash")
        .limit(PAGE)
        .execute();
      after = page.at(-1)?.row_hash;
      const gone = page.map(({ row_hash }) => row_hash).filter((hash) => !kept.has(hash));
      if (gone.length === 0) continue;
      await this.store.transaction(({ db }) =>
        db.deleteFrom("embeddings").where("model", "=", model).where("row_hash", "in", gone).execute(),
      );
    }
  }
}
