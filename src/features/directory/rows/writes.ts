import { z } from "zod";
import { parseArguments } from "../../../kernel/arguments.js";
import { requireOwner } from "../../../kernel/caller.js";
import { Change, capability } from "../../../kernel/capability.js";
import { NEW, requireUnchanged } from "../../../kernel/compare-and-swap.js";
import type { CallContext } from "../../../kernel/context.js";
import { GrammarError } from "../../../kernel/errors.js";
import { EFFECTS, type Effect, type RowDefinition } from "../../../kernel/row.js";
import { authorRow, checkDeletable, checkOwnRow } from "../../../kernel/rows/authoring.js";
import type { Defined } from "../../../kernel/rows/define.js";
import {
  dependentsOf,
  expectDependents,
  expectedDependents,
  type Guard,
  guardDirectory,
  requireSameKeys,
  withFlows,
} from "../../../kernel/rows/dependents.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import {
  DRAFT_FIELDS,
  draftWithHash,
  expectedHash,
  type OutputSchema,
  outputSchema,
  rowBatch,
  rowKey,
} from "../../../kernel/rows/draft.js";
import { Import } from "../../../kernel/rows/import.js";
import { definitionOf, type Row } from "../../../kernel/rows/row.js";
import { DirectoryWriter, swapStateOf, type Written } from "../../../kernel/rows/writer.js";
import type { DirectoryRecord } from "../../../kernel/store/schema.js";
import { stepsFirst } from "../../../kernel/syntax/flow/tree.js";
import { pacer } from "../../../util/time.js";
import { fullView } from "../views.js";

const EXAMPLE_HASH = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08";
const { machine, ...FIELDS_BEFORE_HASH } = DRAFT_FIELDS;
const { key: _key, target, ...otherFields } = FIELDS_BEFORE_HASH;
const CHANGEABLE_FIELDS = z
  .object({
    ...otherFields,
    target: target.unwrap().meta({ description: target.description, "x-rest": true }),
    machine,
  })
  .partial().shape;

const WRITES_ROWS = {
  ontology: "directory",
  sensitive: true,
  misfit: "invalid_row",
  definesRows: true,
} as const;

type Write = Defined & { expected: string; output: OutputSchema };

export function directoryWrites(directory: Directory) {
  async function swap({ row, warnings, expected, output }: Write, context: CallContext, guard?: Guard) {
    const needs = await directory.needsOf(row, context.caller);
    return new Change(async (transaction) => {
      await guard?.(transaction);
      const writer = await DirectoryWriter.begin(directory, transaction);
      const written = await writer.putAlone(row, expected, output);
      const record = (await writer.current(row.definition.key)) as DirectoryRecord;
      const { last_response: _, ...view } = fullView(record, needs, context);
      return { ...view, written, warnings };
    });
  }

  return [
    capability({
      ...WRITES_ROWS,
      key: "DIR_PUT",
      what: "Create a row, or replace one whose hash you have read.",
      whenToUse: "a capability is missing from the directory, or needs rewriting whole.",
      args: {
        ...FIELDS_BEFORE_HASH,
        expected_hash: expectedHash.optional().describe("to replace a row, its current hash"),
        machine,
        output_schema: outputSchema,
      },
      example: "GREET|fn|echo|# WHAT: Say a word back. # ARGS: $1 = word",
      tests: ["the row, with its hash and any warnings.", "expect hash != null"],
      effect: "write",
      routes: ["PUT /api/directory/:key"],
      largeBody: true,
      async run({ expected_hash = NEW, output_schema, ...draft }, context) {
        const [current] = await directory.records([draft.key]);
        const defined = await authorRow(directory, context.caller, draft, current);
        return swap({ ...defined, expected: expected_hash, output: output_schema }, context);
      },
    }),
    /**
     * @reference row DIR_PATCH
     * `STALE` carries the `current_hash`, `content` and whole `row`: apply your change to those and send it again. A
     * new HTTP method resets `effect`, unless you set one. `OBJECT_HISTORY row:KEY` lists a row's versions, even once
     * it is deleted.
     */
    capability({
      ...WRITES_ROWS,
      key: "DIR_PATCH",
      what: "Change some of a row's fields and keep the rest.",
      whenToUse: "you have read a row and want to mend its block, move its tier or disable it.",
      args: {
        key: rowKey,
        expected_hash: expectedHash,
        ...CHANGEABLE_FIELDS,
        expected_dependents: expectedDependents,
        output_schema: outputSchema,
      },
      example: `GREET|${EXAMPLE_HASH}|fn`,
      tests: ["the row, with its new hash.", "expect hash != null"],
      effect: "write",
      routes: ["PATCH /api/directory/:key"],
      largeBody: true,
      async run({ key, expected_hash, expected_dependents, output_schema, ...fields }, context) {
        const current = await directory.requireRecord(key, context.caller);
        checkOwnRow(context.caller, current);
        // Otherwise the fields would be judged against a row that their writer has not seen.
        requireUnchanged(`The row ${key}`, expected_hash, swapStateOf(current));
        const previous = definitionOf(current);
        const draft = { ...previous, effect: effectAfter(previous, fields.target), ...fields };
        const guard = await expectDependents(directory, context.caller, { keys: [key] }, expected_dependents);
        const defined = await authorRow(directory, context.caller, draft, current);
        return swap({ ...defined, expected: expected_hash, output: output_schema }, context, guard);
      },
    }),
    capability({
      ...WRITES_ROWS,
      key: "DIR_DELETE",
      what: "Delete a row whose hash you have read.",
      whenToUse: "a capability should no longer exist. To pause one, set enabled to false.",
      args: {
        key: rowKey,
        expected_hash: expectedHash,
        with_flows: withFlows,
        expected_dependents: expectedDependents,
      },
      example: `GREET|${EXAMPLE_HASH}`,
      tests: ["the key, and the row as it was.", "expect deleted"],
      effect: "destructive",
      routes: ["DELETE /api/directory/:key"],
      async run({ key, expected_hash, with_flows, expected_dependents }, { caller }) {
        const current = await directory.requireRecord(key, caller);
        checkDeletable(directory, caller, current);
        const guard =
          with_flows || expected_dependents !== undefined ? await guardDirectory(directory) : undefined;
        const dependents = guard ? await dependentsOf(directory, caller, { keys: [key] }) : [];
        requireSameKeys(expected_dependents, dependents);
        const flows = with_flows ? dependents : undefined;
        for (const flow of await directory.records(flows ?? [])) checkOwnRow(caller, flow);
        return new Change(async (transaction) => {
          await guard?.(transaction);
          const writer = await DirectoryWriter.begin(directory, transaction);
          await writer.delete([{ key, expected: expected_hash }, ...(flows ?? []).map((key) => ({ key }))]);
          return { key, deleted: true, row: definitionOf(current), flows };
        });
      },
    }),
    capability({
      ...WRITES_ROWS,
      key: "DIR_IMPORT",
      what: "Write many rows at once, all or nothing.",
      whenToUse: "you have several rows to add. One that replaces a row carries its expected_hash.",
      args: { rows: rowBatch.min(1).describe("the rows, each with the fields of DIR_PUT") },
      example:
        '[{"key":"GREET","type":"fn","target":"echo","content":"# WHAT: Say a word back.\\n# ARGS: $1 = word"}]',
      tests: ["each row's key and hash.", "expect length(rows) > `0`"],
      effect: "write",
      routes: ["POST /api/directory"],
      largeBody: true,
      fromRestBody: (body) => ("rows" in body ? body : { rows: [body] }),
      async run({ rows }, { caller }) {
        const writes: Write[] = [];
        const siblings = new Map<string, Row>();
        for (const written of stepsFirst(rows)) {
          const {
            expected_hash = NEW,
            output_schema,
            ...draft
          } = parseArguments(draftWithHash, written, "invalid_row", `rows[${rows.indexOf(written)}].`);
          if (siblings.has(draft.key)) {
            throw new GrammarError(
              "invalid_row",
              `${draft.key} appears twice.`,
              "Give each row its own key.",
            );
          }
          const [current] = await directory.records([draft.key]);
          const defined = await authorRow(directory, caller, draft, current, siblings);
          siblings.set(draft.key, defined.row);
          // Flows are written first, since writing a step can raise them and so change their hashes.
          writes[draft.type === "flow" ? "unshift" : "push"]({
            ...defined,
            expected: expected_hash,
            output: output_schema,
          });
        }
        return new Change(async (transaction) => {
          const writer = await DirectoryWriter.begin(directory, transaction);
          const results: { key: string; hash: string; written: Written; warnings: string[] }[] = [];
          for (const { row, expected, output, warnings } of writes) {
            results.push({
              key: row.definition.key,
              hash: row.hash,
              written: await writer.put(row, expected, output),
              warnings,
            });
          }
          return { total: results.length, rows: results };
        });
      },
    }),
  ];
}

/** A row whose method changes must not stay `read` by accident, so its effect then takes its default again. */
function effectAfter(previous: RowDefinition, target = previous.target): Effect | undefined {
  const firstWord = (text: string): string | undefined => text.toUpperCase().split(/\s/)[0];
  return firstWord(target) === firstWord(previous.target) ? previous.effect : undefined;
}

export function directoryMerge(directory: Directory) {
  /**
   * @reference row DIR_MERGE
   * A field or documentation label that you edited keeps your version, and the rest follows the source. Rows that you
   * deleted stay deleted. Rows that the source dropped are removed, unless you edited them. This and `DIR_IMPORT` take
   * 200 rows a call.
   */
  return capability({
    key: "DIR_MERGE",
    what: "Import rows from a named source, merged against that source's last import.",
    whenToUse: "rows come from a description or file that will be imported again. Edits made here are kept.",
    args: {
      source: z.string().min(1).max(500).describe("a lasting name for where the rows come from"),
      rows: rowBatch.describe("one batch of rows, each with the fields of DIR_PUT"),
      keys: z
        .array(z.string())
        .optional()
        .describe("with the last batch, every key that the source has; others are removed"),
      overwrite: z.boolean().default(false).describe("let the source win over edits made here"),
      dry_run: z.boolean().default(false).describe("only report"),
      accept: z.record(z.string(), z.enum(EFFECTS)).optional().describe("the held effects to apply, by key"),
    },
    example: "my-rows|[]|||true",
    tests: [
      "the keys added, changed, unchanged, removed, kept and skipped.",
      "expect type(added) == 'array'",
    ],
    effect: "destructive",
    ontology: "directory",
    tier: "deep",
    sensitive: true,
    definesRows: true,
    timeoutMs: 120_000,
    routes: ["POST /api/directory/merge"],
    largeBody: true,
    async run({ source, rows, keys, overwrite, dry_run, accept }, { caller }) {
      if (accept) requireOwner(caller, "accept a weaker effect");
      const batch = new Import(directory, caller, source, overwrite, accept);
      const pace = pacer();
      for (const row of stepsFirst(rows)) {
        await pace();
        await batch.orSkip(typeof row.key === "string" ? row.key : `row ${rows.indexOf(row) + 1}`, () =>
          batch.planRow(row),
        );
      }
      if (keys) await batch.planRemovals(keys);
      if (dry_run) return batch.report;
      return new Change(async (transaction) => {
        await batch.apply(transaction);
        return batch.report;
      });
    },
  });
}
