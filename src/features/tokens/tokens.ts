import { sql } from "kysely";
import { z } from "zod";
import type { Allowances, StorageUse } from "../../kernel/authority/allowances.js";
import { ApprovalRule } from "../../kernel/authority/approval-rule.js";
import { checkLiveChildren } from "../../kernel/authority/caps.js";
import { denyCallsOfDeadTokens } from "../../kernel/authority/held-calls.js";
import { Scope } from "../../kernel/authority/scope.js";
import { exhausted, type TokenView } from "../../kernel/authority/token.js";
import { tokenOf } from "../../kernel/authority/token-caller.js";
import { mintToken, revokeToken, withAncestors } from "../../kernel/authority/tokens.js";
import type { Caller } from "../../kernel/caller.js";
import { Change, capability } from "../../kernel/capability.js";
import { contains, hasNonAscii, startsWith } from "../../kernel/store/queries.js";
import type { Database } from "../../kernel/store/store.js";
import type { Services } from "../../services.js";
import { foldCase, includesFolded } from "../../util/fold-case.js";
import { now } from "../../util/time.js";
import { tokenArguments as given } from "./arguments.js";
import { tokenBeneath } from "./beneath.js";
import { checkApproval, checkScope, checkVaultMap, confirmApprover } from "./checks.js";
import { personalAmong } from "./personal.js";
import { termsHashOf, tokenUpdate } from "./update.js";

/** The owner has no token, and so only an id. */
type CredentialView = Partial<TokenView & StorageUse> & {
  kind: Caller["kind"];
  id: string;
  rows_reached: number;
  rows: string[];
};

const SHOWN_KEYS = 40;

const TOKENS = { ontology: "tokens", access: "tokens" } as const;

export function tokenCapabilities(services: Services) {
  const { ledger, directory, allowances, limits } = services;
  const allRows = () => directory.catalog.all();
  const { db } = ledger.store;
  return [
    /**
     * @reference row TOKEN_MINT
     * Answers `{token, id}`, and stores only a hash. Send the token as `Authorization: Bearer`, or as
     * `capability_token` in a JSON body of up to 128 KB. See [Scope terms](formats.md#scope-terms).
     *
     * **Limits.** `uses` is exact across nodes, and `rate` is counted on each. A use is spent as a call starts, so a
     * refusal or a preview spends none, and a row that calls another, as `DIR_TEST` does, spends two. `allowance`
     * covers all that calls add to the database in a UTC day. Past it, calls answer `rate_limited`, but REST reads and
     * `TOKEN_REVOKE` still work. A lease counts against its worker too.
     *
     * Nodes share their counts of stored bytes every second, so a crash forgets about a second of them.
     *
     * **Children.** Tokens nest up to eight generations. A child's call must pass every ancestor's scope, limits and
     * approval rule, and counts against each. It expires no later than its parent. A token with `uses` can have no more
     * children or held calls than it has uses left, or ten if that is more. A spent token mints nothing.
     *
     * **Accounts.** `vault` is a map such as `{"GITHUB_TOKEN": "GITHUB_TOKEN_BOT"}`. A name is mapped once, so mappings
     * do not chain. The mapped secret goes only to its own hosts.
     *
     * | A call made | Uses the mapping of |
     * |---|---|
     * | By a child token | Its parent |
     * | By an agent row, `DIR_TEST`, or a step of the owner's or the caller's flow | The caller |
     * | On approval or replay | The first caller |
     * | With a lease's token | The worker, then the task's creator for other names |
     * | By a task's acceptance test | The task's creator |
     * | By a step of a flow that another token wrote | The writer. The step is refused if the caller maps that name differently, since the writer could read its result |
     */
    capability({
      ...TOKENS,
      key: "TOKEN_MINT",
      what: "Make a token that reaches only some rows, and never more than its maker.",
      whenToUse: "another agent needs a narrow credential of its own.",
      args: {
        scope: given.scope,
        ttl: given.ttl.optional().describe("seconds until it expires"),
        uses: given.uses.optional().describe("how many calls it may make"),
        name: given.name.optional().describe("a label"),
        approve: given.approve
          .optional()
          .describe("which calls wait for the owner: write, destructive, or scope terms"),
        rate: given.rate.optional().describe("calls a minute"),
        vault: z
          .record(z.string(), z.string())
          .optional()
          .describe("from a row's vault name to the one to use in its place; owner only"),
        allowance: given.allowance.optional().describe("bytes that it may store in a day"),
      },
      example: "row:ECHO|600|5|a trial",
      tests: ["the token, shown only this once, and its id.", "expect id != null"],
      effect: "write",
      secret: ["token"],
      routes: ["POST /api/tokens"],
      largeBody: true,
      async run({ scope: written, approve: asked = null, ...terms }, { caller }) {
        const parent = tokenOf(caller);
        if (parent?.usesLeft === 0) throw exhausted();
        const scope = new Scope(written);
        const approve = ApprovalRule.from(asked);
        confirmApprover(scope, caller);
        const warnings = [
          ...(await checkVaultMap(db, terms.vault ?? {}, caller)),
          ...checkScope(scope, caller, await allRows()),
          ...checkApproval(approve, caller, await allRows()),
        ];
        return new Change(async (transaction) => {
          const { secret, token } = await mintToken(transaction, { scope, approve, ...terms }, parent);
          await checkLiveChildren(transaction.db, token, limits);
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
          ...(token && allowances.useOf(token)),
          rows_reached: keys.length,
          rows: keys.slice(0, SHOWN_KEYS),
        };
      },
    }),
    tokenList(db, allowances),
    tokenUpdate(services),
    capability({
      key: "TOKEN_PREVIEW",
      what: "Show which rows a scope would reach, without minting a token.",
      whenToUse: "you are about to mint a token and want to check its scope.",
      args: { scope: given.scope },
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
      args: { id: z.string().describe("the token's id, starting tok_, its name, or the token itself") },
      example: "tok_0mjk2f9qz5d41402abc4b2a76b971",
      tests: ["the id.", "expect revoked"],
      effect: "destructive",
      routes: ["DELETE /api/tokens/:id"],
      async run({ id: named }, { caller, address }) {
        const { id, revoked_at } = (await tokenBeneath(db, caller, named)).record;
        // This row runs without room, which repeating it must not turn into a way to store more.
        if (revoked_at !== null && caller.kind !== "owner")
          allowances.requireRoom(allowances.accountsOf(caller, address));
        return new Change(async (transaction) => {
          await revokeToken(transaction, id);
          await denyCallsOfDeadTokens(ledger, transaction);
          return { id, revoked: true };
        });
      },
    }),
  ];
}

/** The ids of the live tokens minted from this one at any depth, and of the leases that it or they hold. */
const endingWith = (id: string) => sql<string>`(
  with recursive live (id) as (
    select id from tokens where id = ${id}
    union all
    select child.id from tokens child join live on child.parent = live.id
    where child.revoked_at is null and (child.expires_at is null or child.expires_at > ${now()})
  )
  select id from live where id <> ${id}
  union
  select lease.id from tasks join tokens lease on lease.id = tasks.lease_id
  where tasks.state = 'leased' and lease.holder in (select id from live)
)`;

const tokenList = (db: Database, allowances: Allowances) =>
  capability({
    ...TOKENS,
    key: "TOKEN_LIST",
    what: "List the tokens beneath your credential, newest first.",
    whenToUse: "you want to see who holds what, or need a token's id to revoke it.",
    args: {
      limit: z.int().min(1).max(500).default(100).describe("how many"),
      cursor: z.string().optional().describe("the next of the previous page"),
      kind: z.enum(["plain", "lease", "invitation"]).optional().describe("only tokens of this kind"),
      q: z.string().max(200).optional().describe("text in the name or id"),
      ids: z.array(z.string()).min(1).max(500).optional().describe("only these, ended leases included"),
      ends_with: z
        .string()
        .optional()
        .describe("only the live tokens and leases that would end with this token"),
      invited_to: z.string().max(200).optional().describe("only the live invitations to this article"),
      hash: z
        .string()
        .length(64)
        .optional()
        .describe("only the token whose secret has this SHA-256, whoever made it"),
    },
    example: "",
    tests: ["a page of tokens, without their secrets.", "expect type(tokens) == 'array'"],
    effect: "read",
    routes: ["GET /api/tokens"],
    async run({ limit, cursor, kind, q, ids, ends_with, invited_to, hash }, { caller }) {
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
      if (invited_to)
        beneath = beneath
          .where("invitation", "=", invited_to)
          .where("revoked_at", "is", null)
          .where("expires_at", ">", now());
      if (ends_with)
        beneath = beneath.where(
          "id",
          "in",
          endingWith((await tokenBeneath(db, caller, ends_with)).record.id),
        );
      // Whoever can hash the secret could as well ask TOKEN_SELF.
      if (hash) beneath = beneath.where("hash", "=", hash);
      else if (lineage) beneath = beneath.where(startsWith("lineage", `${lineage} `));
      if (q) {
        const wanted = foldCase(q);
        const isNonAscii = hasNonAscii(db, "name");
        const found = (await beneath.select(["id", "name"]).where(isNonAscii).execute())
          .filter(({ id, name }) => includesFolded(`${name} ${id}`, wanted))
          .map(({ id }) => id);
        const inAscii = contains(db, sql`coalesce(name, '') || ' ' || id`, wanted, { anyCase: true });
        beneath = beneath.where((where) =>
          where
            .case()
            .when(isNonAscii)
            .then(where("id", "in", ["", ...found]))
            .else(inAscii)
            .end(),
        );
      }
      const { total } = await beneath.select(db.fn.countAll<number>().as("total")).executeTakeFirstOrThrow();
      if (cursor) beneath = beneath.where("id", "<=", cursor);
      const records = await beneath
        .selectAll()
        .orderBy("id", "desc")
        .limit(limit + 1)
        .execute();
      const tokens = await withAncestors(db, records.slice(0, limit));
      const personal = new Set(await personalAmong(db, tokens));
      return {
        total,
        tokens: tokens.map((token) => ({
          ...token.view(),
          ...allowances.useOf(token),
          personal: personal.has(token),
          terms_hash: termsHashOf(token.record),
        })),
        next: records[limit]?.id ?? null,
        visitors: caller.kind === "owner" ? allowances.useOfVisitors() : undefined,
      };
    },
  });
