import { sql } from "kysely";
import { z } from "zod";
import { tokenOf } from "../../kernel/authority/tokens/token-caller.js";
import { withAncestors } from "../../kernel/authority/tokens/tokens.js";
import { capability } from "../../kernel/capability.js";
import type { Database } from "../../kernel/store/store.js";

export const tokenList = (db: Database) =>
  capability({
    ontology: "tokens",
    access: "tokens",
    key: "TOKEN_LIST",
    what: "List the tokens beneath your credential, newest first.",
    whenToUse: "you want to see who holds what, or need a token's id to revoke it.",
    args: {
      limit: z.int().min(1).max(500).default(100).describe("how many"),
      cursor: z.string().optional().describe("the next of the previous page"),
      kind: z.enum(["plain", "lease", "invitation"]).optional().describe("only tokens of this kind"),
      q: z.string().max(200).optional().describe("text in the name or id"),
      ids: z.array(z.string()).min(1).max(500).optional().describe("only these, ended leases included"),
    },
    example: "",
    tests: ["a page of tokens, without their secrets.", "expect type(tokens) == 'array'"],
    effect: "read",
    routes: ["GET /api/tokens"],
    async run({ limit, cursor, kind, q, ids }, { caller }) {
      const lineage = tokenOf(caller)?.record.lineage;
      // Every lease leaves a dead token behind, and they would bury the rest.
      let beneath = db
        .selectFrom("tokens")
        .where((where) =>
          ids
            ? where("id", "in", ids)
            : where.or([where("task", "is", null), where("revoked_at", "is", null)]),
        );
      if (kind)
        beneath = beneath
          .where("task", kind === "lease" ? "is not" : "is", null)
          .where("invitation", kind === "invitation" ? "is not" : "is", null);
      if (q) {
        const pattern = `%${q.replace(/[!%_]/g, "!$&")}%`;
        beneath = beneath.where(
          sql<boolean>`lower(coalesce(name, '') || ' ' || id) like lower(${pattern}) escape '!'`,
        );
      }
      if (lineage) beneath = beneath.where("lineage", "like", `${lineage} %`);
      const { total } = await beneath.select(db.fn.countAll<number>().as("total")).executeTakeFirstOrThrow();
      if (cursor) beneath = beneath.where("id", "<=", cursor);
      const records = await beneath
        .selectAll()
        .orderBy("id", "desc")
        .limit(limit + 1)
        .execute();
      const tokens = await withAncestors(db, records.slice(0, limit));
      return { total, tokens: tokens.map((token) => token.view()), next: records[limit]?.id ?? null };
    },
  });
