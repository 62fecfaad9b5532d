import { hashedText } from "../../kernel/ledger/chain.js";
import type { NewEntry } from "../../kernel/store/store.js";
import { protectText } from "./postgres-text.js";

/** How JSON spells NUL, half of a surrogate pair, and the character that stands for NUL. */
const NEEDS_PROTECTING = /\\u0000|\\ud[89a-f]|\uFFFF/;

/** A batch is one `jsonb` value, and PostgreSQL keeps those under 256 MB. */
const BATCH_CHARS = 16_000_000;

export function* bySize(entries: NewEntry[]): Generator<NewEntry[]> {
  let start = 0;
  let chars = 0;
  for (const [index, { payload }] of entries.entries()) {
    chars += (payload?.input?.length ?? 0) + (payload?.output?.length ?? 0);
    if (chars < BATCH_CHARS && index < entries.length - 1) continue;
    yield entries.slice(start, index + 1);
    start = index + 1;
    chars = 0;
  }
}

/** The argument of the database's `link_entries`. It is ready to send, and must not be protected again. */
export function batchOf(entries: NewEntry[]): string {
  const texts = entries.map(({ entry }) => hashedText(entry));
  const rowsOf = (part: keyof NewEntry): string =>
    storable(
      entries
        .map(({ [part]: row }, index) => row && { ...row, seq: index + 1 })
        .filter((row) => row !== undefined),
    );
  return `{"texts":${JSON.stringify(texts)},"entries":${rowsOf("entry")},"payloads":${rowsOf("payload")},
    "opens":${rowsOf("opens")},"updates":${rowsOf("updates")}}`;
}

function storable(rows: object[]): string {
  const json = JSON.stringify(rows);
  if (!NEEDS_PROTECTING.test(json)) return json;
  return JSON.stringify(rows, (_name, value) =>
    typeof value === "string" ? protectText(value.toWellFormed()) : value,
  );
}
