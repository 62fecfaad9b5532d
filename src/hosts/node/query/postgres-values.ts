import { type Json, parseJson, parseNumber } from "../../../kernel/json.js";
import { restoreText } from "../../../kernel/store/postgres-text.js";

/** A row in PostgreSQL's text format. */
export type TextRow = (string | null)[];

const BOOLEAN = 16;
const BYTEA = 17;
/** int8, int2, int4, oid, float4, float8 and numeric. */
const NUMBERS = new Set([20, 21, 23, 26, 700, 701, 1700]);
/** json and jsonb. */
const JSONS = new Set([114, 3802]);

/** A value as SQLite would give it, where SQLite has such a type. */
export function decodeValue(text: string | null, type: number): Json | Buffer {
  if (text === null) return null;
  if (NUMBERS.has(type)) return parseNumber(text);
  if (type === BOOLEAN) return text === "t" ? 1 : 0;
  if (type === BYTEA) return Buffer.from(text.slice("\\x".length), "hex");
  return JSONS.has(type) ? parseJson(text) : restoreText(text);
}

/** The fields of a row that was cast to text, such as `(1,,"say ""hi""")`. An empty one is NULL. */
export function splitRecord(record: string): TextRow {
  const fields: TextRow = [];
  let start = 1;
  let inQuotes = false;
  for (let index = start; index < record.length; index++) {
    const char = record[index];
    if (char === '"') inQuotes = !inQuotes;
    else if (!inQuotes && (char === "," || char === ")")) {
      fields.push(unquote(record.slice(start, index)));
      start = index + 1;
    }
  }
  return fields;
}

function unquote(field: string): string | null {
  if (!field.startsWith('"')) return field || null;
  return field.slice(1, -1).replaceAll('""', '"').replaceAll("\\\\", "\\");
}
