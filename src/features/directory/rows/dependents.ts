import { z } from "zod";
import { capability } from "../../../kernel/capability.js";
import { dependentsOf, hashOfKeys } from "../../../kernel/rows/dependents.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { rowKey } from "../../../kernel/rows/draft.js";

export function directoryDependents(directory: Directory) {
  return capability({
    key: "DIR_DEPENDENTS",
    what: "List the rows that would stop working without a row or a secret.",
    whenToUse: "before deleting or disabling a row that flows may call, or deleting a name in the vault.",
    args: {
      key: rowKey.optional(),
      secret: z.string().optional().describe("a secret's or a login's name in the vault"),
      limit: z.int().min(1).max(1000).default(100).describe("how many keys to give; the hash covers all"),
    },
    example: "ECHO",
    tests: ["their keys, and a hash for expected_dependents.", "expect type(keys) == 'array'"],
    effect: "read",
    ontology: "directory",
    tier: "deep",
    routes: ["GET /api/directory/-/dependents"],
    async run({ key, secret, limit }, { caller }) {
      const keys = await dependentsOf(directory, caller, { keys: key ? [key] : [], secret });
      return { total: keys.length, keys: keys.slice(0, limit), hash: hashOfKeys(keys) };
    },
  });
}
