import { z } from "zod";
import { capability } from "../../../kernel/capability.js";
import type { Database } from "../../../kernel/store/store.js";
import { findMisses } from "../misses.js";

export const directoryMisses = (db: Database) =>
  capability({
    key: "DIR_MISSES",
    what: "List the missed searches: those that were empty, or whose caller used none of the results.",
    whenToUse: "you want to learn which rows lack a good WHEN_TO_USE.",
    args: {
      days: z.int().min(1).max(3650).default(30).describe("how far back"),
      limit: z.int().min(1).max(1000).default(50).describe("how many queries"),
      wait: z
        .int()
        .min(0)
        .max(600)
        .default(60)
        .describe("seconds that a caller has before its search is judged"),
    },
    example: "7",
    tests: ["the queries, most frequent first.", "expect type(misses) == 'array'"],
    effect: "read",
    ontology: "directory",
    sensitive: true,
    routes: ["GET /api/directory/search/misses"],
    run: (period, { signal }) => findMisses(db, period, signal),
  });
