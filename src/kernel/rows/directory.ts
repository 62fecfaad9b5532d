import { distance } from "fastest-levenshtein";
import type { Caller } from "../caller.js";
import type { Capability } from "../capability.js";
import { GrammarError, quoted } from "../errors.js";
import { LONGEST_KEY } from "../row.js";
import { StoredIndex } from "../search/stored-index.js";
import { prepared } from "../store/queries.js";
import type { DirectoryRecord } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { Catalog, type Summary } from "./catalog.js";
import type { Functions } from "./define.js";
import { Needs, type SecretLookup, type Uses, usesOf } from "./needs.js";
import type { Row } from "./row.js";

const SUGGESTIONS = 3;

const recordOfKey = prepared((db) => db.selectFrom("directory").selectAll().where("key", "=", ""));

/** Reads of the directory, cut down to what a caller may see. */
export class Directory {
  readonly catalog: Catalog;
  /** Keys of the server's own that a user's row had first. That row keeps its key, and the server goes without. */
  readonly takenKeys = new Set<string>();

  constructor(
    readonly store: Store,
    readonly functions: Functions,
    private readonly secrets: SecretLookup,
    codeHash: string,
  ) {
    this.catalog = new Catalog(store.db, secrets, new StoredIndex(store, codeHash));
  }

  /** The rows that the caller sees, in key order. */
  async visibleTo(caller: Caller): Promise<Summary[]> {
    return (await this.catalog.all()).filter((summary) => caller.sees(summary));
  }

  /** What every row lacks for this caller. */
  async needs(caller: Caller): Promise<Needs> {
    const { secrets, byKey } = await this.catalog.uses();
    return new Needs(await this.secrets.missing(secrets, caller), byKey);
  }

  /** The same for one row, which need not be stored yet. It does not wait for the catalog to be read. */
  async needsOf(row: Row, caller: Caller): Promise<Needs> {
    const reached = new Map<string, Uses>([[row.definition.key, usesOf(row.plan, this.secrets)]]);
    for (const { steps } of reached.values()) {
      for (const key of steps) {
        const step = reached.has(key) ? undefined : await this.catalog.find(key);
        if (step) reached.set(key, usesOf(step.plan, this.secrets));
      }
    }
    const secrets = new Set([...reached.values()].flatMap((uses) => uses.secrets));
    return new Needs(await this.secrets.missing(secrets, caller), (key) => reached.get(key));
  }

  /** The row with this key, in any letter case, whether or not the caller may call it. */
  async require(key: string, caller: Caller): Promise<Row> {
    const row = await this.catalog.find(key.toUpperCase());
    if (!row) throw await this.unknownKey(key, caller);
    return row;
  }

  /** The declaration of the function that a row runs, if it runs one. */
  functionOf({ plan }: Row): Capability | undefined {
    return plan.kind === "fn" ? this.functions.get(plan.name) : undefined;
  }

  async requireRecord(key: string, caller: Caller): Promise<DirectoryRecord> {
    const [record] = await this.records([key]);
    if (!record) throw await this.unknownKey(key, caller);
    return record;
  }

  /** Stored rows as they are now, in the order of `keys`. */
  async records(keys: string[], db = this.store.db): Promise<DirectoryRecord[]> {
    if (keys.length === 0) return [];
    if (keys.length === 1) return recordOfKey(db, keys[0]);
    const records = await db.selectFrom("directory").selectAll().where("key", "in", keys).execute();
    const byKey = new Map(records.map((record) => [record.key, record]));
    return keys.flatMap((key) => byKey.get(key) ?? []);
  }

  async unknownKey(key: string, caller: Caller): Promise<GrammarError> {
    const wanted = key.slice(0, LONGEST_KEY).toUpperCase();
    const edits = Math.min(3, Math.ceil(wanted.length / 3));
    const misspelt = (await this.visibleTo(caller))
      .filter((summary) => Math.abs(summary.key.length - wanted.length) <= edits)
      .map((summary) => ({ key: summary.key, edits: distance(summary.key, wanted) }))
      .filter((near) => near.edits <= edits)
      .sort((first, second) => first.edits - second.edits);
    const related = await this.catalog.search(wanted, SUGGESTIONS, (summary) => caller.sees(summary));
    const did_you_mean = [...new Set([...misspelt, ...related].map((row) => row.key))].slice(0, SUGGESTIONS);
    const search = "find the row with DIR_SEARCH and a few words about the job";
    return new GrammarError(
      "unknown_key",
      `No row has the key ${quoted(key)}.`,
      did_you_mean.length > 0
        ? `Try ${did_you_mean.join(" or ")}, or ${search}.`
        : `Do not guess: ${search}.`,
      { did_you_mean },
    );
  }
}
