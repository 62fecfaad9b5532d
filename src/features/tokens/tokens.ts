import { sql } from "kysely";
import { z } from "zod";
import { Scope } from "../../kernel/authority/scope.js";
import type { TokenView } from "../../kernel/authority/token.js";
import { tokenOf } from "../../kernel/authority/token-caller.js";
import {
  findToken,
  looksLikeToken,
  mintToken,
  revokeToken,
  withAncestors,
} from "../../kernel/authority/tokens.js";
import type { Caller } from "../../kernel/caller.js";
import { Change, capability } from "../../kernel/capability.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import type { RowFacts } from "../../kernel/row.js";
import type { Database, Store } from "../../kernel/store/store.js";
import { checkScope, checkVaultMap } from "./warnings.js";

/** The owner has no token, and so only an id. */
type CredentialView = Partial<TokenView> & {
  kind: Caller["kind"];
  id: string;
  rows_reached: number;
  rows: string[];
};

const HUNDRED_YEARS = 100 * 365 * 24 * 60 * 60;
const SHOWN_KEYS = 40;

const scopeTerms = z
  .union([z.array(z.string()), z.string()])
  .describe("any of read, act, row:KEY, rows:A,B, pfx:X_, provider:x, ontology:x, article:slug");
const TOKENS = { ontology: "tokens", access: "tokens" } as const;

export function tokenCapabilities({ db }: Store, allRows: () => Promise<RowFacts[]>) {
  return [
    capability({
      ...TOKENS,
      key: "TOKEN_MINT",
      what: "Make a token that reaches only some rows, and never more than its maker.",
      whenToUse: "another agent needs a narrow credential of its own.",
      args: {
        scope: scopeTerms,
        ttl: z.int().min(1).max(HUNDRED_YEARS).optional().describe("seconds until it expires"),
        uses: z.int().min(1).optional().describe("how many calls it may make"),
        name: z.string().max(200).optional().describe("a label"),
        approve: z
          .enum(["write", "destructive"])
          .optional()
          .describe("calls with this effect or a stronger one wait for the owner"),
        rate: z.int().min(1).max(1e9).optional().describe("calls a minute"),
        vault: z
          .record(z.string(), z.string())
          .optional()
          .describe("from a row's vault name to the one to use in its place; owner only"),
      },
      example: "row:ECHO|600|5|a trial",
      tests: ["the token, shown only this once, and its id.", "expect id != null"],
      effect: "write",
      secret: ["token"],
      routes: ["POST /api/tokens"],
      async run({ scope: written, ...limits }, { caller }) {
        const scope = new Scope(written);
        const warnings = [
          ...(await checkVaultMap(db, limits.vault ?? {}, caller)),
          ...checkScope(scope, caller, await allRows()),
        ];
        return new Change(async (transaction) => {
          const { secret, token } = await mintToken(transaction, { scope, ...limits }, tokenOf(caller));
          return { token: secret, ...token.view(), warnings };
        });
      },
    }),
    capability({
      ...TOKENS,
      key: "TOKEN_SELF",
      what: "Explain your own credential: its scope, expiry and uses left.",
      whenToUse: "a call was refused, or you want to know what you may do.",
      args: {},
      example: "",
      tests: ["your scope, and the rows that it reaches.", "expect kind != null"],
      effect: "read",
      routes: ["GET /api/tokens/self"],
      async run(_args, { caller }): Promise<CredentialView> {
        const token = tokenOf(caller);
        const keys = (await allRows()).filter((row) => token?.reaches(row) ?? true).map(({ key }) => key);
        return {
          kind: caller.kind,
          id: caller.actor,
          ...token?.view(),
          rows_reached: keys.length,
          rows: keys.slice(0, SHOWN_KEYS),
        };
      },
    }),
    tokenList(db),
    capability({
      key: "TOKEN_PREVIEW",
      what: "Show which rows a scope would reach, without minting a token.",
      whenToUse: "you are about to mint a token and want to check its scope.",
      args: { scope: scopeTerms },
      example: "row:ECHO",
      tests: ["how many rows it reaches, a sample, and the sensitive ones.", "expect rows_reached >= `0`"],
      effect: "read",
      ontology: "tokens",
      async run({ scope: written }, { caller }) {
        const scope = new Scope(written);
        const all = await allRows();
        const rows = all.filter((row) => scope.reaches(row) && caller.mayCall(row));
        const effects = { read: 0, write: 0, destructive: 0 };
        for (const { effect } of rows) effects[effect]++;
        return {
          scope: scope.terms,
          rows_reached: rows.length,
          effects,
          rows: rows.slice(0, SHOWN_KEYS).map(({ key }) => key),
          sensitive: rows.filter((row) => row.sensitive).map(({ key }) => key),
          warnings: checkScope(scope, caller, all),
        };
      },
    }),
    capability({
      ...TOKENS,
      key: "TOKEN_REVOKE",
      what: "Revoke a token, and every token minted from it, at once.",
      whenToUse: "a token has leaked or its job is done. A token may revoke itself and those beneath it.",
      args: { id: z.string().describe("the token's id, starting tok_, or the token itself") },
      example: "tok_0mjk2f9qz5d41402abc4b2a76b971",
      tests: ["the id.", "expect revoked"],
      effect: "destructive",
      routes: ["DELETE /api/tokens/:id"],
      async run({ id: given }, { caller }) {
        const token = await findToken(db, looksLikeToken(given) ? { secret: given } : { id: given });
        if (
          !token ||
          (caller.kind !== "owner" && !token.chain.some((ancestor) => ancestor.id === caller.actor))
        ) {
          throw new GrammarError(
            "not_found",
            `You have no token with the id ${quoted(given, 12)}.`,
            "Find its id, which starts tok_, with TOKEN_LIST.",
          );
        }
        const { id } = token.record;
        return new Change(async (transaction) => {
          await revokeToken(transaction, id);
          return { id, revoked: true };
        });
      },
    }),
  ];
}

const tokenList = (db: Database) =>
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
      // Every ended lease leaves a revoked token, and these would far outnumber the rest.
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
