// A row may hold 2 MB. So a long text is kept in parts, and its column holds the text's hash as a blob, which no
// other value is. Equal texts are therefore equal in SQL too. Triggers count each text's uses, and delete its parts
// together with the last one.

import { GrammarError } from "../../../kernel/errors.js";
import { sha256 } from "../../../kernel/hash.js";
import { partsOf } from "../../shared/text-parts.js";
import type { Storage } from "../platform.js";
import { hasTable, SERVER_TABLE_NAMES } from "./tables.js";

/** Fifteen such values fit in a row, which is more than any table has of those that can be long. */
export const INLINE_BYTES = 128 * 1024;

const SCHEMA = `
  create table if not exists _long_texts (id blob primary key, bytes integer not null, uses integer not null);
  create table if not exists _long_text_parts (
    id blob not null, part integer not null, body text not null, primary key (id, part));
  create trigger if not exists _long_texts_unused after update on _long_texts when new.uses = 0 begin
    delete from _long_text_parts where id = new.id;
    delete from _long_texts where id = new.id;
  end`;

const USES = { insert: { new: "+" }, update: { new: "+", old: "-" }, delete: { old: "-" } };

export const isLong = (text: string): boolean =>
  text.length * 3 > INLINE_BYTES && Buffer.byteLength(text) > INLINE_BYTES;

export const idOf = (text: string): Uint8Array => Buffer.from(sha256(text), "hex");

export class LongTexts {
  constructor(private readonly sql: Storage["sql"]) {
    // A database that refuses writes must still open, to be backed up.
    if (!hasTable(sql, "_long_texts")) sql.exec(SCHEMA);
  }

  read(id: ArrayBuffer): string {
    const parts = this.sql.exec<{ body: string }>(
      "select body from _long_text_parts where id = ? order by part",
      id,
    );
    return Array.from(parts, ({ body }) => body).join("");
  }

  /** Keeps the texts for as long as `write` takes, and after that those that it put in a row. */
  holding<T>(texts: { id: Uint8Array; text: string }[], write: () => T): T {
    for (const { id, text } of texts) this.hold(id, text);
    const result = write();
    for (const { id } of texts) this.sql.exec("update _long_texts set uses = uses - 1 where id = ?", id);
    return result;
  }

  /** Makes a change to a table's definition, which its triggers must follow. */
  redefine(table: string, change: () => void): void {
    for (const event of Object.keys(USES)) this.sql.exec(`drop trigger if exists _${table}_${event}`);
    change();
    for (const { name } of this.sql.exec<{ name: string }>(UNCOUNTED_TABLES).toArray())
      this.countUsesIn(name);
  }

  private hold(id: Uint8Array, text: string): void {
    const [known] = this.sql
      .exec("update _long_texts set uses = uses + 1 where id = ? returning 1", id)
      .toArray();
    if (known) return;
    this.sql.exec("insert into _long_texts values (?, ?, 1)", id, Buffer.byteLength(text));
    for (const each of partsOf(text))
      this.sql.exec("insert into _long_text_parts values (?, ?, ?)", id, each.part, each.text);
  }

  private countUsesIn(table: string): void {
    const columns = this.sql
      .exec<{ name: string }>("select name from pragma_table_info(?) where type = 'TEXT'", table)
      .toArray();
    if (columns.length === 0) return;
    for (const [event, signs] of Object.entries(USES)) {
      const uses = Object.entries(signs).flatMap(([row, sign]) =>
        columns.map(({ name }) => ({ value: `${row}."${name}"`, sign })),
      );
      this.sql.exec(`create trigger _${table}_${event} after ${event} on ${table}
        when 'blob' in (${uses.map(({ value }) => `typeof(${value})`)}) begin
        ${uses.map(({ value, sign }) => `update _long_texts set uses = uses ${sign} 1 where id = ${value};`).join("\n")}
        end`);
    }
  }
}

const UNCOUNTED_TABLES = `${SERVER_TABLE_NAMES}
  and '_' || name || '_insert' not in (select name from sqlite_schema where type = 'trigger')`;

/** A bit above any count of uses, which keeps a text that only a backup under way still needs. */
const PINNED = 2 ** 40;

export const pinTexts = (cells: string[]): string =>
  `update _long_texts set uses = uses | ${PINNED} where id in (${cells})`;

export const UNPIN_TEXTS = `update _long_texts set uses = uses - ${PINNED} where uses >= ${PINNED}`;

export const DELETE_TEXTS = "delete from _long_text_parts; delete from _long_texts";

/** For a text that may be too long to have in memory whole. */
export function readPart(sql: Storage["sql"], id: Uint8Array, part: number): { text: string; more: boolean } {
  const [found] = sql
    .exec<{ body: string; last: number }>(
      `select body, (select max(part) from _long_text_parts where id = ?1) as last
      from _long_text_parts where id = ?1 and part = ?2`,
      id,
      part,
    )
    .toArray();
  if (!found) throw new GrammarError("not_found", "A part of a long text is missing.", "Run this again.");
  return { text: found.body, more: part < found.last };
}

/** The rows that will hold the text count its uses. A part may be added again. */
export function addPart(
  sql: Storage["sql"],
  id: Uint8Array,
  { bytes, part, text }: { bytes: number; part: number; text: string },
): void {
  sql.exec("insert or ignore into _long_texts values (?, ?, 0)", id, bytes);
  sql.exec("insert or ignore into _long_text_parts values (?, ?, ?)", id, part, text);
}
