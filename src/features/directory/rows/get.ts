import { z } from "zod";
import type { Caller } from "../../../kernel/caller.js";
import { capability, type TypedCapability } from "../../../kernel/capability.js";
import { badArgument } from "../../../kernel/dispatch/bind.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { rowKey } from "../../../kernel/rows/draft.js";
import { definitionOf, Row } from "../../../kernel/rows/row.js";
import type { DirectoryRecord } from "../../../kernel/store/schema.js";
import { pacer } from "../../../util/time.js";
import { partOf, signatureOf } from "../signature.js";
import { TypeWriter } from "../type-writer.js";
import { type FullView, fullView } from "../views.js";

const MOST_KEYS = 10;

/** Typed callers read rows, so their types leave out `as` and `part`, and the text that those give. */
type RowReader = TypedCapability<"DIR_GET", { args: { key: string }; result: FullView }>;

export function directoryGet(directory: Directory): RowReader {
  async function visible(key: string, caller: Caller): Promise<DirectoryRecord> {
    const record = await directory.requireRecord(key, caller);
    if (!caller.sees(definitionOf(record))) throw await directory.unknownKey(key, caller);
    return record;
  }

  async function signatures(list: string, caller: Caller): Promise<string> {
    const keys = new Set(list.match(/[^\s,]+/g) ?? [list]);
    if (keys.size > MOST_KEYS) throw badArgument("key", `names more than ${MOST_KEYS} rows`);
    const [writer, pace] = [new TypeWriter(), pacer()];
    const declarations: string[] = [];
    for (const key of keys) {
      declarations.push(signatureOf(await visible(key, caller), writer));
      await pace();
    }
    return writer.finish(declarations);
  }

  /**
   * @reference row DIR_GET
   * With `as: "typescript"`, `result` has the signatures that a script needs, for up to ten keys. Each has about 1,400
   * characters of arguments and 1,200 of result, and `…` marks what was cut. `part` is `args`, `result` or a path
   * below either, such as `result.orders.lines`.
   *
   * The result's type comes from `output_schema`, or is `unknown`. It is the source's claim, and is never checked. An
   * integer past 2^53 is typed `number` but reaches a script as a `BigInt`. A change to `output_schema` is not kept in
   * the row's history, and resets no test. A write that omits it keeps it, unless the type, method, path or tool
   * changes, and `null` removes it. A sync leaves one that you wrote.
   */
  return capability({
    key: "DIR_GET",
    what: "Show one row in full, with its schema and the hash needed to change it.",
    whenToUse: "you know a row's key and need all of its details.",
    args: {
      key: rowKey,
      as: z.enum(["typescript"]).optional().describe("only a short signature; key may be A,B"),
      part: z.string().trim().max(500).optional().describe("a path that it cut"),
    },
    example: "ECHO",
    tests: ["the row.", "expect hash != null"],
    effect: "read",
    ontology: "directory",
    tier: "core",
    access: "directory_readers",
    routes: ["GET /api/directory/:key"],
    async run({ key, as, part }, context) {
      const { caller } = context;
      if (key.includes(",") && (part || !as))
        throw badArgument("key", 'may name several rows only with as: "typescript", and without part');
      if (part) return partOf(await visible(key, caller), part);
      if (as) return signatures(key, caller);
      const record = await visible(key, caller);
      return fullView(record, await directory.needsOf(Row.fromRecord(record), caller), context);
    },
  }) as RowReader;
}
