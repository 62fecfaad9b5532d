import { now, pacer } from "../../util/time.js";
import { type Current, requireUnchanged } from "../compare-and-swap.js";
import type { RowDefinition } from "../row.js";
import { prepared } from "../store/queries.js";
import type { DirectoryRecord } from "../store/schema.js";
import type { Transaction } from "../store/store.js";
import {
  type Author,
  keepDeletions,
  keepFirstVersion,
  keepVersion,
  lockLatest,
  OUTSIDE,
} from "../store/versions.js";
import type { Directory } from "./directory.js";
import type { OutputSchema } from "./draft.js";
import { flowsCalling, refuseIfAnyNeeded, strongest } from "./flows.js";
import { callSame } from "./merge.js";
import { moveUpstream } from "./move-upstream.js";
import { behaviourHash, definitionOf, jsonOf, Row, SERVER } from "./row.js";

type TestColumns = Pick<DirectoryRecord, "test_state" | "tested_at" | "test_receipt" | "last_response">;

const UNTESTED: TestColumns = {
  test_state: "untested",
  tested_at: null,
  test_receipt: null,
  last_response: null,
};

const DELETED_TOGETHER = 200;
const ROW_PATH = "row:";

const logChange = prepared((db) =>
  db
    .insertInto("directory_changes")
    .values({ key: "", version: 0 })
    .onConflict((conflict) => conflict.column("key").doUpdateSet({ version: 0 })),
);

/** The hash may be left out only under a guard on the whole directory. */
type Deletion = { key: string; expected?: string };

export type Written = "created" | "updated" | "unchanged";

export function swapStateOf(record: DirectoryRecord): Current {
  return { current_hash: record.hash, content: record.content, row: definitionOf(record) };
}

/** Changes rows inside one transaction, and keeps each change as a version. */
export class DirectoryWriter {
  private constructor(
    private readonly directory: Directory,
    private readonly transaction: Transaction,
    private readonly version: number,
  ) {}

  /** Taking the next version also makes other writers wait, so versions commit in order. */
  static async begin(directory: Directory, transaction: Transaction): Promise<DirectoryWriter> {
    const { value } = await transaction.db
      .updateTable("counters")
      .set((column) => ({ value: column("value", "+", 1) }))
      .where("name", "=", "directory")
      .returning("value")
      .executeTakeFirstOrThrow();
    transaction.afterCommit(() => directory.catalog.invalidate());
    return new DirectoryWriter(directory, transaction, value);
  }

  async current(key: string): Promise<DirectoryRecord | undefined> {
    return (await this.directory.records([key], this.transaction.db))[0];
  }

  /** Without `output`, the row keeps its output schema for as long as it calls the same thing. */
  async put(row: Row, expectedHash: string, output?: OutputSchema): Promise<Written> {
    const { key } = row.definition;
    const current = await this.expect(key, expectedHash);
    const keepsOutput = output === undefined && current && callSame(definitionOf(current), row.definition);
    const output_schema = keepsOutput ? current.output_schema : (output ?? null);
    if (current?.hash === row.hash) {
      if (output_schema === current.output_schema) return "unchanged";
      // No cache holds it, so there is no change to note.
      await this.transaction.db
        .updateTable("directory")
        .set({ output_schema })
        .where("key", "=", key)
        .execute();
      return "updated";
    }
    await keepRowVersion(this.transaction, key, jsonOf(current), row);
    const updated_at = now();
    if (current) {
      const stillTested = behaviourHash(definitionOf(current)) === behaviourHash(row.definition);
      await this.update(key, {
        ...row.columns(),
        ...(stillTested ? {} : UNTESTED),
        output_schema,
        updated_at,
      });
      await this.raiseFlowsAbove(definitionOf(current), row.definition);
      return "updated";
    }
    await this.transaction.insert("directory", [
      { ...row.columns(), ...UNTESTED, output_schema, created_at: updated_at, updated_at },
    ]);
    await this.noteChange(key);
    return "created";
  }

  /** For a row that is written by itself, and not in a batch that says where each of the others goes. */
  async putAlone(row: Row, expectedHash: string, output?: OutputSchema): Promise<Written> {
    const before = row.plan.kind === "mcp" ? await this.current(row.definition.key) : undefined;
    const written = await this.put(row, expectedHash, output);
    const others = before
      ? await moveUpstream(this.transaction.db, definitionOf(before), row.definition)
      : [];
    for (const other of others) await this.put(other.row, other.expected);
    return written;
  }

  /** It is refused if a flow that stays calls one of them. A source can have thousands, so they go in batches. */
  async delete(rows: Deletion[]): Promise<void> {
    if (rows.length === 0) return;
    const pace = pacer();
    for (let start = 0; start < rows.length; start += DELETED_TOGETHER) {
      await pace();
      await this.deleteBatch(rows.slice(start, start + DELETED_TOGETHER));
    }
    await refuseIfAnyNeeded(this.transaction.db, new Set(rows.map(({ key }) => key)));
  }

  /** Keeps a test's outcome, unless the row's behaviour changed while the test ran. */
  async recordTest(tested: Row, outcome: TestColumns): Promise<boolean> {
    const current = await this.current(tested.definition.key);
    if (!current || behaviourHash(definitionOf(current)) !== behaviourHash(tested.definition)) return false;
    await this.update(current.key, outcome);
    return true;
  }

  /** For a row whose upstream has changed, though its own text may not have. */
  async forgetTest(key: string): Promise<void> {
    const current = await this.current(key);
    if (current && current.test_state !== "untested") await this.update(key, UNTESTED);
  }

  private async deleteBatch(rows: Deletion[]): Promise<void> {
    const { transaction, version } = this;
    const { db } = transaction;
    const keys = rows.map(({ key }) => key);
    const stored = await db
      .selectFrom("directory")
      .select(["key", "hash"])
      .where("key", "in", keys)
      .execute();
    const hashes = new Map(stored.map(({ key, hash }) => [ROW_PATH + key, hash]));
    for (const { key, expected } of rows)
      if (expected !== undefined && expected !== hashes.get(ROW_PATH + key)) await this.expect(key, expected);
    for (const path of await keepDeletions(transaction, hashes, authorOf(transaction))) {
      const key = path.slice(ROW_PATH.length);
      await keepRowVersion(transaction, key, jsonOf(await this.current(key)), undefined);
    }
    await db.deleteFrom("directory").where("key", "in", keys).execute();
    await db.deleteFrom("directory_changes").where("key", "in", keys).execute();
    await transaction.insert(
      "directory_changes",
      keys.map((key) => ({ key, version })),
    );
  }

  /** A step that becomes sensitive, or stronger in effect, must not stay within reach through its flows. */
  private async raiseFlowsAbove(before: RowDefinition, after: RowDefinition): Promise<void> {
    const gained = strongest([before.effect, after.effect]) === before.effect ? "read" : after.effect;
    const turnedSensitive = after.sensitive && !before.sensitive;
    if (gained === "read" && !turnedSensitive) return;
    for (const {
      definition: { key },
    } of await flowsCalling(this.transaction.db, after.key)) {
      // Raising one flow can raise another in this list.
      const { definition, author, hash } = Row.fromRecord((await this.current(key)) as DirectoryRecord);
      const raised = {
        effect: strongest([definition.effect, gained]),
        sensitive: definition.sensitive || turnedSensitive,
      };
      await this.put(new Row({ ...definition, ...raised }, author), hash);
    }
  }

  private async expect(key: string, expectedHash: string): Promise<DirectoryRecord | undefined> {
    const current = await this.current(key);
    requireUnchanged(`The row ${key}`, expectedHash, current && swapStateOf(current));
    return current;
  }

  private async update(key: string, columns: Partial<DirectoryRecord>): Promise<void> {
    await this.transaction.db.updateTable("directory").set(columns).where("key", "=", key).execute();
    await this.noteChange(key);
  }

  private async noteChange(key: string): Promise<void> {
    await logChange(this.transaction.db, key, this.version, this.version);
  }
}

const authorOf = ({ author }: Transaction): Author => author ?? { actor: SERVER, receipt: null };

/** Adds a write to the history of the object `row:KEY`. Without `after`, it is a deletion. */
async function keepRowVersion(
  transaction: Transaction,
  key: string,
  before: string | undefined,
  after: Row | undefined,
): Promise<void> {
  const path = ROW_PATH + key;
  const author = authorOf(transaction);
  const first = before === undefined && after && { path, content: after.json, hash: after.hash };
  if (first && (await keepFirstVersion(transaction, first, author))) return;
  // A row that is older than its history has a state that no version holds yet.
  const replaced = await keepVersion(transaction, await lockLatest(transaction, path), before, OUTSIDE);
  await keepVersion(transaction, replaced, after?.json, author);
}
