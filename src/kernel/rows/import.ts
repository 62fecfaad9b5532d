import { randomUUID } from "node:crypto";
import { type RawBuilder, sql } from "kysely";
import { pacer } from "../../util/time.js";
import { parseArguments } from "../arguments.js";
import type { Caller } from "../caller.js";
import { NEW } from "../compare-and-swap.js";
import { GrammarError } from "../errors.js";
import { type JsonObject, parseStored } from "../json.js";
import { EFFECTS, type Effect } from "../row.js";
import { byBytes, contains, prepared } from "../store/queries.js";
import type { DirectoryRecord, Schema } from "../store/schema.js";
import type { Database, Transaction } from "../store/store.js";
import { stepsFirst } from "../syntax/flow/tree.js";
import { authorRow, checkDeletable } from "./authoring.js";
import type { Directory } from "./directory.js";
import { type Draft, draftWithHash, type OutputSchema } from "./draft.js";
import { refuseIfNeeded } from "./flows.js";
import {
  type Base,
  callSame,
  editedParts,
  effectIn,
  isOutputEdited,
  mergeRow,
  outputHashOf,
  partHashesOf,
  routeOf,
} from "./merge.js";
import { definitionOf, Row } from "./row.js";
import { DirectoryWriter } from "./writer.js";

/** `held_effect` is a weaker effect that the source offers, and that waits for the owner. */
export type Noted = { key: string; reason: string; held_effect?: Effect };
type ImportedRow = { source: string; key: string; base: Base };

/** What the sources of one provider's API descriptions start with. */
const DESCRIPTIONS = /^openapi:[\w.-]+:/;
const BASES_PER_WRITE = 200;
const UNRELATED = "This import shares no key with the earlier one of its source, so nothing is removed.";

const selectBases = (db: Database) => db.selectFrom("imported_rows").selectAll().where("source", "=", "");
const basesOfSource = prepared(selectBases);
const baseOfKey = prepared((db) => selectBases(db).where("key", "=", ""));

/** Works out one batch of an import against the directory as it is, and can then apply it. */
export class Import {
  readonly report = {
    added: [] as string[],
    changed: [] as string[],
    unchanged: [] as string[],
    removed: [] as string[],
    kept: [] as Noted[],
    skipped: [] as Noted[],
  };
  private readonly puts: { row: Row; expected: string; output: OutputSchema }[] = [];
  private readonly deletes: { key: string; expected: string }[] = [];
  /** What the next import compares with. Null forgets the key. */
  private readonly nextBases = new Map<string, Base | null>();
  private readonly siblings = new Map<string, Row>();
  private readonly takenOver: ImportedRow[] = [];
  private readonly source: string;
  /** Set for an API description: what its source shares with those that it may take rows over from. */
  private readonly family?: string;
  private familyBases?: Promise<ImportedRow[]>;
  private finishedBases?: Promise<ImportedRow[]>;

  constructor(
    private readonly directory: Directory,
    private readonly caller: Caller,
    source: string,
    private readonly overwrite: boolean,
    private readonly accepted: Record<string, Effect> = {},
  ) {
    // A token's sources are its own, so it cannot touch what the owner's imports remember.
    const own = (name: string): string => (caller.kind === "owner" ? name : `${caller.actor} ${name}`);
    const family = DESCRIPTIONS.exec(source)?.[0];
    this.source = own(source);
    this.family = family && own(family);
  }

  /** `amendEdited` has the last word on a row that keeps local edits. */
  async planRow(written: JsonObject, amendEdited = (draft: Draft): Draft => draft): Promise<void> {
    const { expected_hash, output_schema, ...draft } = parseArguments(draftWithHash, written, "invalid_row");
    const { key } = draft;
    if (this.nextBases.has(key))
      throw new GrammarError("invalid_row", "It appears twice.", "Give each row its own key.");
    const [current] = await this.directory.records([key]);
    const offered = (await authorRow(this.directory, this.caller, draft, current, this.siblings)).row;
    const route = this.family && routeOf(offered.definition);
    const [own] = await this.bases(key);
    const inherited = own ? undefined : await this.baseElsewhere(key, route);
    const base = this.overwrite ? undefined : (own ?? inherited)?.base;
    const incoming =
      route && !this.overwrite ? await this.withEffectHeld(offered, route, current, base) : offered;
    let row: Row | undefined = incoming;
    if (!current && base) {
      row = undefined;
      this.report.kept.push({ key, reason: "It was deleted here since the last import." });
    } else if (current && !this.overwrite && ![incoming.hash, expected_hash].includes(current.hash)) {
      if (!base) {
        throw new GrammarError(
          "exists",
          "A different row has this key.",
          "Delete or rename it, or import with overwrite.",
        );
      }
      const merged = mergeRow(base, definitionOf(current), incoming.definition);
      if (merged.kept.length > 0) {
        const edited = amendEdited(merged.draft);
        row = (await authorRow(this.directory, this.caller, edited, current, this.siblings)).row;
        this.report.kept.push({ key, reason: `Edited here: ${merged.kept.join(", ")}.` });
      }
    }
    if (inherited) this.takenOver.push(inherited);
    const series = own?.base.series;
    this.nextBases.set(key, {
      ...partHashesOf(incoming.definition),
      ...outputHashOf(output_schema),
      ...(route && { route }),
      ...(series && { series }),
    });
    if (!row) return;
    this.report[!current ? "added" : current.hash === row.hash ? "unchanged" : "changed"].push(key);
    this.siblings.set(key, row);
    const mayReplace = !current || this.overwrite || expected_hash === current.hash;
    const keepsOutput =
      (!mayReplace && isOutputEdited(base, current.output_schema)) ||
      !callSame(row.definition, incoming.definition);
    const output = keepsOutput ? undefined : output_schema;
    const isNewOutput = output !== undefined && output !== current?.output_schema;
    // Flows are written first, since writing a step can raise them and so change their hashes.
    if (current?.hash !== row.hash || isNewOutput)
      this.puts[draft.type === "flow" ? "unshift" : "push"]({ row, expected: current?.hash ?? NEW, output });
  }

  /** A row that only gains an output schema is reported as unchanged, and is still written. */
  get writesRows(): boolean {
    return this.puts.length + this.deletes.length > 0;
  }

  /** Scopes and approvals go by effect, so a description's weaker one waits for the owner. The rest applies. */
  private async withEffectHeld(
    offered: Row,
    route: string,
    current?: DirectoryRecord,
    base?: Base,
  ): Promise<Row> {
    const { key, effect, provider } = offered.definition;
    if (this.accepted[key] === effect) return offered;
    // The merge keeps a locally edited effect, or a local deletion, so neither needs holding here.
    if (base ? current?.effect !== effectIn(base) : current) return offered;
    const before = current?.effect ?? (await this.effectAt(route));
    if (!before || EFFECTS.indexOf(before) <= EFFECTS.indexOf(effect)) return offered;
    const reason = `Its effect stays ${before}, though the description now makes it ${effect}. To accept that: grammar sync --accept ${provider}, or import with overwrite.`;
    this.report.kept.push({ key, reason, held_effect: effect });
    return new Row({ ...offered.definition, effect: before }, offered.author);
  }

  /** The weakest effect that earlier imports gave this request, since a renamed operation has a new key. */
  private async effectAt(route: string): Promise<Effect | undefined> {
    this.finishedBases ??= this.basesOfFamily(contains(this.directory.store.db, "part_hashes", '"series":'));
    const same = (await this.finishedBases).filter(({ base }) => base.route === route);
    return EFFECTS.find((effect) => same.some(({ base }) => effectIn(base) === effect));
  }

  /** Removes what the source brought before and no longer has, unless it was edited here. */
  async planRemovals(keys: string[]): Promise<void> {
    const remaining = new Set(keys.map((key) => key.toUpperCase()));
    const bases = await this.bases();
    const stays = ({ key }: ImportedRow): boolean => remaining.has(key) || this.nextBases.has(key);
    const series = this.family ? this.joinSeries(bases.filter(stays)) : undefined;
    const going: DirectoryRecord[] = [];
    const pace = pacer();
    for (const { key, base } of bases.filter((imported) => !stays(imported))) {
      if (series && !series.has(base.series ?? "")) {
        if (series.size === 0) this.report.kept.push({ key, reason: UNRELATED });
        continue;
      }
      await pace();
      this.nextBases.set(key, null);
      const [current] = await this.directory.records([key]);
      if (!current) continue;
      if (editedParts(base, definitionOf(current)).length > 0) {
        this.report.kept.push({ key, reason: "The source no longer has it, but it was edited here." });
        continue;
      }
      going.push(current);
    }
    for (const current of stepsFirst(going).reverse()) {
      const { key } = current;
      await pace();
      await this.orSkip(key, async () => {
        checkDeletable(this.directory, this.caller, current);
        await refuseIfNeeded(this.directory.store.db, key, this.report.removed);
        this.deletes.push({ key, expected: current.hash });
        this.report.removed.push(key);
      });
    }
    this.report.removed.sort();
  }

  /** Puts all of this import's rows in one series, and gives the earlier series that it continues. */
  private joinSeries(staying: ImportedRow[]): Set<string> {
    const continued = new Set(staying.flatMap(({ base }) => base.series ?? []));
    const [series = randomUUID()] = continued;
    for (const [key, base] of new Map([
      ...staying.map(({ key, base }) => [key, base] as const),
      ...this.nextBases,
    ])) {
      if (base && base.series !== series) this.nextBases.set(key, { ...base, series });
    }
    return continued;
  }

  /** One item that cannot be imported does not stop the others. */
  async orSkip(key: string, step: () => Promise<void>): Promise<void> {
    try {
      await step();
    } catch (error) {
      if (!(error instanceof GrammarError)) throw error;
      this.report.skipped.push({ key, reason: `${error.message.replace(`${key}: `, "")} ${error.fix}` });
    }
  }

  /** Gives its writer, for whatever else must change with the rows. */
  async apply(transaction: Transaction): Promise<DirectoryWriter> {
    const { source } = this;
    const writer = await DirectoryWriter.begin(this.directory, transaction);
    for (const { row, expected, output } of this.puts) await writer.put(row, expected, output);
    await writer.delete(this.deletes);
    const forget = (from: string, keys: string[]): Promise<unknown> =>
      transaction.db
        .deleteFrom("imported_rows")
        .where("source", "=", from)
        .where("key", "in", keys)
        .execute();
    for (const earlier of this.takenOver) await forget(earlier.source, [earlier.key]);
    const bases = [...this.nextBases];
    for (let start = 0; start < bases.length; start += BASES_PER_WRITE) {
      const some = bases.slice(start, start + BASES_PER_WRITE);
      const gone = some.flatMap(([key, base]) => (base ? [] : key));
      if (gone.length > 0) await forget(source, gone);
      const kept = some.flatMap(([key, base]) =>
        base ? { source, key, part_hashes: JSON.stringify(base) } : [],
      );
      if (kept.length > 0) await rememberBases(transaction.db, kept);
    }
    return writer;
  }

  private async bases(key?: string): Promise<ImportedRow[]> {
    const { db } = this.directory.store;
    const reading = key === undefined ? basesOfSource(db, this.source) : baseOfKey(db, this.source, key);
    return (await reading).map(importedRowOf);
  }

  /** The same operation as another of the provider's descriptions brought it, as before a change of title. */
  private async baseElsewhere(key: string, route: string | undefined): Promise<ImportedRow | undefined> {
    if (!this.family) return undefined;
    this.familyBases ??= this.basesOfFamily(sql`source <> ${this.source}`);
    return (await this.familyBases).find((other) => other.key === key && other.base.route === route);
  }

  private async basesOfFamily(filter: RawBuilder<boolean>): Promise<ImportedRow[]> {
    const { db } = this.directory.store;
    const { family = "" } = this;
    // A range, which the index serves. A family ends with a colon, and a semicolon sorts next.
    const records = await db
      .selectFrom("imported_rows")
      .selectAll()
      .where(byBytes(db, "source"), ">=", family)
      .where(byBytes(db, "source"), "<", `${family.slice(0, -1)};`)
      .where(filter)
      .execute();
    return records.map(importedRowOf);
  }
}

/** Writes only those that differ, so that importing an unchanged description writes next to nothing. */
const rememberBases = (db: Database, records: Schema["imported_rows"][]): Promise<unknown> =>
  db
    .insertInto("imported_rows")
    .values(records)
    .onConflict((conflict) =>
      conflict
        .columns(["source", "key"])
        .doUpdateSet(({ ref }) => ({ part_hashes: ref("excluded.part_hashes") }))
        .whereRef("imported_rows.part_hashes", "<>", "excluded.part_hashes"),
    )
    .execute();

function importedRowOf({
  source,
  key,
  part_hashes,
}: Record<"source" | "key" | "part_hashes", string>): ImportedRow {
  return { source, key, base: parseStored<Base>(part_hashes) };
}
