import { z } from "zod";
import { requireOwner } from "../../../kernel/caller.js";
import { Change, capability } from "../../../kernel/capability.js";
import { EFFECTS } from "../../../kernel/row.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { rowBatch } from "../../../kernel/rows/draft.js";
import { Import } from "../../../kernel/rows/import.js";
import { stepsFirst } from "../../../kernel/syntax/flow/tree.js";
import { pacer } from "../../../util/pace.js";

export function directoryMerge(directory: Directory) {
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
