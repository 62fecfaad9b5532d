import { z } from "zod";

/** What the rows that import and manage sources have in common. */
export const MANAGING = { ontology: "directory", tier: "deep", sensitive: true } as const;

export const dry_run = z.boolean().default(false).describe("only report");
