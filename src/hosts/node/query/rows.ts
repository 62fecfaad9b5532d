import { setImmediate as nextTurn } from "node:timers/promises";
import { deserialize, serialize } from "node:v8";
import type { GrammarError } from "../../../kernel/errors.js";
import { type Json, stringifyJson } from "../../../kernel/json.js";
import { overLimit } from "../../../kernel/limits.js";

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

export function resultTooLarge(maxBytes: number): GrammarError {
  return overLimit("The query's result", "upstream_bytes", maxBytes).withDetails({ ran: true });
}

/** Builds the same JSON from either database's rows, and fails as soon as it is too large. */
export class RowCollector {
  readonly #packs: PackedRows = [];
  readonly #unpacked: Json[] = [];
  readonly #names: string[];
  #bytes = "[".length;

  constructor(
    columns: string[],
    private readonly maxBytes: number,
  ) {
    this.#names = distinctNames(columns);
  }

  add(values: (Json | Buffer)[]): void {
    const row = Object.fromEntries(this.#names.map((name, index) => [name, jsonOf(values[index] ?? null)]));
    this.#bytes += Buffer.byteLength(stringifyJson(row)) + ",".length;
    if (this.#bytes > this.maxBytes) throw resultTooLarge(this.maxBytes);
    this.#unpacked.push(row);
    if (this.#unpacked.length === ROWS_PER_PACK) this.#packs.push(serialize(this.#unpacked.splice(0)));
  }

  finish(): PackedRows {
    return [...this.#packs, serialize(this.#unpacked)];
  }
}

/** A join often repeats a name, and no column should be lost to that. */
function distinctNames(columns: string[]): string[] {
  const names = new Set<string>();
  for (const column of columns) {
    let name = column;
    for (let count = 2; names.has(name); count++) name = `${column}_${count}`;
    names.add(name);
  }
  return [...names];
}

function jsonOf(value: Json | Buffer): Json {
  if (Buffer.isBuffer(value))
    return { mime_type: "application/octet-stream", base64: value.toString("base64") };
  if (typeof value === "bigint" && Number.isSafeInteger(Number(value))) return Number(value);
  if (typeof value === "number" && !Number.isFinite(value)) return String(value);
  return value;
}
