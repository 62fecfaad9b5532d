import { z } from "zod";
import { capability } from "../../../kernel/capability.js";
import type { Limits } from "../../../kernel/limits.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { grammarFor, markdownOf } from "../../../kernel/rows/grammar.js";

export function grammarCapability(directory: Directory, limits: Limits) {
  return capability({
    key: "GRAMMAR",
    what: "Explain how to find and call rows, with live counts and the server's limits.",
    whenToUse: "you are new to this server, or want a system prompt for it.",
    args: { format: z.enum(["json", "markdown"]).default("json").describe("markdown gives a system prompt") },
    example: "markdown",
    tests: ["the six shapes.", 'expect contains "compare-and-swap"'],
    effect: "read",
    ontology: "directory",
    access: "directory_readers",
    routes: ["GET /api/grammar"],
    async run({ format }, { caller }) {
      const grammar = await grammarFor(directory, caller, limits);
      return format === "markdown" ? markdownOf(grammar) : grammar;
    },
  });
}
