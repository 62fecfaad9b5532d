// Copies tables between a backup and a database, and proves each copy by its digest.
import { createHash } from "node:crypto";
import type { Table } from "../../shared/move.js";
import { type Link, type Progress, type Row, removeSeedRows, type SqliteLink } from "./link.js";

const BATCH_VALUES = 20_000;
const BATCH_BYTES = 1_000_000;

export interface CopiedTable extends Table {
  rows: number;
  digest: string;
}

/** The sum of the rows' hashes, which is the same in whatever order a database gives them. */
class Digest {
  rows = 0;
  private sum = 0n;

  add(row: Row): void {
    const hash = createHash("sha256");
    for (const value of row) {
      if (typeof value === "string") hash.update(`t${value.length}:`).update(value);
      else if (value instanceof Uint8Array) hash.update(`b${value.length}:`).update(value);
      else hash.update(`n${value}:`);
    }
    this.sum = BigInt.asUintN(256, this.sum + BigInt(`0x${hash.digest("hex")}`));
    this.rows++;
  }

  toString(): string {
    return this.sum.toString(16);
  }
}

/** Fills each of the file's tables from the source, and says what the source held. */
export async function copyOut(
  source: Pick<Link, "scan">,
  file: SqliteLink,
  progress: Progress,
): Promise<CopiedTable[]> {
  const copied: CopiedTable[] = [];
  for (const table of await file.tables()) {
    await removeSeedRows(file, table);
    const [digest, insert] = [new Digest(), file.inserter(table)];
    await source.scan(table, (row) => {
      insert(row);
      digest.add(row);
      progress(`Copying ${table.name}: row ${digest.rows}`);
    });
    copied.push({ ...table, rows: digest.rows, digest: digest.toString() });
  }
  return copied;
}

export async function copyIn(
  file: SqliteLink,
  target: Pick<Link, "insert">,
  tables: CopiedTable[],
  progress: Progress,
): Promise<void> {
  for (const table of tables) {
    let done = 0;
    for (const batch of batches(file.rows(table))) {
      await target.insert(table, batch);
      done += batch.length;
      progress(`Restoring ${table.name}: row ${done} of ${table.rows}`);
    }
  }
}

export async function describeTable(
  link: Pick<Link, "scan">,
  table: Table,
  progress: Progress,
): Promise<CopiedTable> {
  const digest = new Digest();
  await link.scan(table, (row) => {
    digest.add(row);
    progress(`Checking ${table.name}: row ${digest.rows}`);
  });
  return { ...table, rows: digest.rows, digest: digest.toString() };
}

/** Reads everything back, and throws at the first table that is not what was copied. */
export async function checkCopy(
  link: Pick<Link, "scan">,
  tables: CopiedTable[],
  progress: Progress,
): Promise<void> {
  for (const table of tables) {
    const { rows, digest } = await describeTable(link, table, progress);
    if (rows !== table.rows || digest !== table.digest)
      throw new Error(`the table ${table.name} differs from what was backed up`);
  }
}

function* batches(rows: Iterable<Row>): Iterable<Row[]> {
  let batch: Row[] = [];
  let bytes = 0;
  for (const row of rows) {
    batch.push(row);
    for (const value of row)
      if (typeof value === "string" || value instanceof Uint8Array) bytes += value.length;
    if (bytes < BATCH_BYTES && batch.length * row.length < BATCH_VALUES) continue;
    yield batch;
    [batch, bytes] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}
