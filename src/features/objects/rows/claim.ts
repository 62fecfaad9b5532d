import { z } from "zod";
import { Change, capability } from "../../../kernel/capability.js";
import type { CallContext } from "../../../kernel/context.js";
import { GrammarError } from "../../../kernel/errors.js";
import { numberCursor, oneLine } from "../../../kernel/fields.js";
import type { ClaimRecord } from "../../../kernel/store/schema.js";
import type { Database } from "../../../kernel/store/store.js";
import { secondsFromNow } from "../../../util/time.js";
import { claimsOn, liveClaims, putClaim, releaseClaims } from "../claims.js";
import { limit, pathStart } from "../fields.js";
import { badPath } from "../names.js";
import type { Paths } from "../paths.js";

const DAY_MINUTES = 24 * 60;

export function claimCapability(db: Database, paths: Paths) {
  async function visibleClaims(start: string, context: CallContext): Promise<ClaimRecord[]> {
    const wanted = start && paths.withPrefix(start);
    const visible: ClaimRecord[] = [];
    for (const claim of (await liveClaims(db)).filter(({ path }) => path.startsWith(wanted))) {
      try {
        await paths.open(claim.path, "read", context);
        visible.push(claim);
      } catch (error) {
        if (!(error instanceof GrammarError)) throw error;
      }
    }
    return visible;
  }

  return capability({
    key: "FILE_CLAIM",
    what: "Tell others that you are working on a file, or see who is. It is a notice, and blocks no write.",
    whenToUse: "you start or finish a long change to a shared file. Never wait for a claim to end.",
    args: {
      op: z.enum(["claim", "release", "check", "list"]).describe("claim, release, check or list"),
      path: pathStart.optional().describe("the object; for list, how the paths start"),
      holder: oneLine.max(100).optional().describe("the name that others see"),
      ttl_minutes: z.number().positive().max(DAY_MINUTES).default(30).describe("how long the claim lasts"),
      limit,
      cursor: numberCursor,
    },
    example: "claim|db:notes/plan.md|planner|15",
    tests: ["the claims now in force.", "expect type(claims) == 'array'"],
    effect: "write",
    ontology: "objects",
    routes: ["POST /api/objects/-/claims"],
    async run({ op, path: given = "", holder, ttl_minutes, limit, cursor }, context) {
      if (op === "list") {
        const all = (await visibleClaims(given, context)).filter(
          (claim) => !holder || claim.holder === holder,
        );
        const end = Number(cursor ?? 0) + limit;
        const next = end < all.length ? String(end) : null;
        return { total: all.length, claims: all.slice(end - limit, end), next };
      }
      if (given === "") throw badPath(given, "is empty", `Name the object to ${op}.`);
      const { path } = await paths.open(given, "read", context);
      if (op === "check") return { path, claims: await claimsOn(db, path) };
      const { caller } = context;
      return new Change(async ({ db }) => {
        if (op === "release") {
          const released = await releaseClaims(db, path, caller, holder);
          return { path, released, claims: await claimsOn(db, path) };
        }
        const expires_at = secondsFromNow(ttl_minutes * 60);
        await putClaim(db, { path, actor: caller.actor, holder: holder || caller.actor, expires_at });
        return { path, expires_at, claims: await claimsOn(db, path) };
      });
    },
  });
}
