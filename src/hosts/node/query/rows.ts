import { setImmediate as nextTurn } from "node:timers/promises";
import { deserialize, serialize } from "node:v8";
import type { Json } from "../../../kernel/json.js";
import { type MakeRow, rowMaker } from "../../shared/query-rows.js";

const ROWS_PER_PACK = 1000;

/** Serialized rows. They take a fraction of the memory of objects, which a runaway query would waste. */
export type PackedRows = Uint8Array[];

/** Yields between packs, so that other callers are served meanwhile. */
export async function unpackRows(packs: PackedRows): Promise<Json[]> {
  const rows: Json[] = [];
  for (const pack of packs) {
    rows.push(...(deserialize(pack) as Json[]));
    await nextTurn();
  }
  return rows;
}

export class RowCollector {
  readonly #packs: PackedRows = [];
  readonly #unpacked: Json[] = [];
  readonly #makeRow: MakeRow;

  constructor(columns: string[], maxBytes: number) {
    this.#makeRow = rowMaker(columns, maxBytes);
  }

  add(values: (Json | Buffer)[]): void {
    this.#unpacked.push(this.#makeRow(values));
    if (this.#unpacked.length === ROWS_PER_PACK) this.#packs.push(serialize(this.#unpacked.splice(0)));
  }

  finish(): PackedRows {
    return [...this.#packs, serialize(this.#unpacked)];
  }
}
