import type { GrammarError } from "../../kernel/errors.js";
import { type Json, type JsonObject, stringifyJson } from "../../kernel/json.js";
import { overLimit } from "../../kernel/limits.js";

export function resultTooLarge(maxBytes: number): GrammarError {
  return overLimit("The query's result", "upstream_bytes", maxBytes).withDetails({ ran: true });
}

export type MakeRow = (values: (Json | Buffer)[]) => JsonObject;

/** Builds the same JSON from any database's rows, and fails as soon as they are too large together. */
export function rowMaker(columns: string[], maxBytes: number): MakeRow {
  const names = distinctNames(columns);
  let bytes = "[".length;
  return (values) => {
    const row = Object.fromEntries(names.map((name, index) => [name, jsonOf(values[index] ?? null)]));
    bytes += Buffer.byteLength(stringifyJson(row)) + ",".length;
    if (bytes > maxBytes) throw resultTooLarge(maxBytes);
    return row;
  };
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
