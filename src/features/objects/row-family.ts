import { z } from "zod";
import { parseArguments } from "../../kernel/arguments.js";
import { type Caller, outOfScope, requireOwner } from "../../kernel/caller.js";
import { NEW } from "../../kernel/compare-and-swap.js";
import { requireRightTo } from "../../kernel/dispatch/refusals.js";
import { GrammarError } from "../../kernel/errors.js";
import { canonicalJson } from "../../kernel/hash.js";
import { isJsonObject, type JsonObject, member, tryParseJson } from "../../kernel/json.js";
import type { Limits } from "../../kernel/limits.js";
import type { Swap } from "../../kernel/path-family.js";
import { DEFINITION_FIELDS, KEY_PATTERN } from "../../kernel/row.js";
import { authorRow, checkDeletable } from "../../kernel/rows/authoring.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { DRAFT_FIELDS, type Draft } from "../../kernel/rows/draft.js";
import { definitionOf, jsonOf } from "../../kernel/rows/row.js";
import { DirectoryWriter } from "../../kernel/rows/writer.js";
import type { DirectoryRecord } from "../../kernel/store/schema.js";
import { pageOfKept } from "./families.js";
import { badPath, type Family, pageOfAll } from "./paths.js";

const draftFields = z.strictObject(DRAFT_FIELDS);

export function rowFamily(directory: Directory, limits: Limits): Family {
  async function prepare(key: string, caller: Caller, before?: string, after?: string): Promise<Swap> {
    const [record] = await directory.records([key]);
    const draft = after === undefined ? undefined : draftOf(key, fieldsOf(after, limits));
    const row = draft && (await authorRow(directory, caller, draft, record)).row;
    if (!row && record) checkDeletable(directory, caller, record);
    return {
      content: row?.json,
      async apply(transaction) {
        const writer = await DirectoryWriter.begin(directory, transaction);
        if (jsonOf(await writer.current(key)) !== before) return false;
        const judged = record?.hash ?? NEW;
        await (row ? writer.putAlone(row, judged) : writer.delete([{ key, expected: judged }]));
        return true;
      },
    };
  }

  return {
    prefix: "row",
    async open(name, intent, context) {
      const { caller } = context;
      const key = name.toUpperCase();
      if (!KEY_PATTERN.test(key)) throw badPath(`row:${name}`, "has no row's key", "Write it like row:ECHO.");
      // An earlier row under the same key may have been one that the caller could not see.
      if (intent === "history") requireOwner(caller, "read a row's history");
      if (intent === "write") await requireRightTo(directory, "DIR_PUT", context);
      if (intent === "delete") await requireRightTo(directory, "DIR_DELETE", context);
      const visible = ([record]: DirectoryRecord[]): DirectoryRecord | undefined => {
        const isOwn = record?.author === caller.actor && !caller.isNarrowed;
        if (record && !isOwn && !caller.sees(definitionOf(record))) throw outOfScope(key);
        return record;
      };
      visible(await directory.records([key]));
      return {
        name: key,
        keepsVersions: true,
        read: async (db) => jsonOf(visible(await directory.records([key], db))),
        prepare: (before, after) => prepare(key, caller, before, after),
        merge: (base, mine, theirs) =>
          mergeFields(fieldsOf(base, limits), { key, ...fieldsOf(mine, limits) }, fieldsOf(theirs, limits)),
      };
    },
    async list(range, { caller }) {
      const keys = (await directory.visibleTo(caller)).map(({ key }) => key);
      const start = range.start.toUpperCase();
      return pageOfAll(
        keys.filter((key) => key.startsWith(start)),
        range,
      );
    },
    listDeleted(range, { caller }) {
      requireOwner(caller, "list deleted rows");
      return pageOfKept(
        directory.store.db,
        "row:",
        { ...range, start: range.start.toUpperCase() },
        "deleted",
      );
    },
  };
}

function fieldsOf(content: string, limits: Limits): JsonObject {
  const fields = tryParseJson(content, limits);
  if (isJsonObject(fields)) return fields;
  throw new GrammarError(
    "invalid_row",
    "The content of a row: path is not a JSON object.",
    "Send the JSON that OBJECT_READ gives, with your changes.",
  );
}

function draftOf(key: string, fields: JsonObject): Draft {
  const draft = parseArguments(draftFields, { key, ...fields }, "invalid_row");
  if (draft.key === key) return draft;
  throw new GrammarError(
    "invalid_row",
    `The content has the key ${draft.key}, and the path has ${key}.`,
    "Make them the same. To rename a row, create the new one and delete the old.",
  );
}

/** A row's JSON is one line, so it is merged field by field. */
function mergeFields(base: JsonObject, mine: JsonObject, theirs: JsonObject): string | undefined {
  const merged = { ...mine };
  for (const field of DEFINITION_FIELDS) {
    const changedIn = (fields: JsonObject): boolean =>
      canonicalJson(member(fields, field) ?? null) !== canonicalJson(member(base, field) ?? null);
    if (changedIn(theirs) && changedIn(mine)) return undefined;
    if (changedIn(theirs)) merged[field] = theirs[field];
  }
  return canonicalJson(merged);
}
