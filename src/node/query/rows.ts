import type { GrammarError } from "../../core/errors.js";
import { type Json, stringifyJson } from "../../core/json.js";
import { overLimit } from "../../core/limits.js";

export function resultTooLarge(maxBytes: number): GrammarError {
  return overLimit("The query's result", "upstream_bytes", maxBytes).withDetails({ ran: true });
}

/** Builds the same JSON from either database's rows, and fails as soon as it is too large. */
export class RowCollector {
  readonly rows: Json[] = [];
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
    this.rows.push(row);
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
