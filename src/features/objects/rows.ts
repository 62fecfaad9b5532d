import { z } from "zod";
import { numberCursor, oneLine, text } from "../../kernel/arguments.js";
import { Change, capability } from "../../kernel/capability.js";
import { NEW } from "../../kernel/compare-and-swap.js";
import type { CallContext } from "../../kernel/context.js";
import { requireRightTo } from "../../kernel/dispatch/refusals.js";
import { GrammarError } from "../../kernel/errors.js";
import { sha256 } from "../../kernel/hash.js";
import { isJsonObject, type Json } from "../../kernel/json.js";
import type { Directory } from "../../kernel/rows/directory.js";
import type { ClaimRecord } from "../../kernel/store/schema.js";
import type { Database } from "../../kernel/store/store.js";
import { contentOfVersion, pageOfHistory } from "../../kernel/store/versions.js";
import { secondsFromNow } from "../../util/time.js";
import { claimsOn, liveClaims, putClaim, releaseClaims } from "./claims.js";
import type { Edit, Objects } from "./objects.js";
import { badPath, type Paths } from "./paths.js";
import { patched } from "./text.js";

const LONGEST_PATH = 600;

/** It is never trimmed, since a space can be all that tells two files apart. */
const pathStart = text.max(LONGEST_PATH).refine((value) => !value.includes("\0"), "it holds a NUL");

const path = pathStart
  .min(1)
  .describe("a path such as src/main.ts, or file:PATH, db:PATH or row:KEY to say which kind");

const limit = z.int().min(1).max(1000).default(100).describe("how many on a page");

const cursor = z.string().optional().describe("the next of the previous page");

const READS = { effect: "read", ontology: "objects" } as const;

export function readRows(directory: Directory, paths: Paths, objects: Objects) {
  const { db } = directory.store;
  return [
    capability({
      ...READS,
      key: "OBJECT_READ",
      what: "Read a shared file or stored object, with the hash needed to change it.",
      whenToUse: "before OBJECT_MUTATE, OBJECT_PATCH or OBJECT_DELETE, or to get back an old version.",
      args: {
        path,
        version: z.int().min(1).optional().describe("an old version, from OBJECT_HISTORY"),
        hash: z.string().optional().describe("an old version, by its hash"),
      },
      example: "row:OBJECT_READ",
      tests: ["the content, its hash and any claims.", "expect current_hash != null"],
      routes: ["GET /api/objects/:path{[^]+}"],
      async run({ path: given, version, hash }, context) {
        const old = version ?? hash;
        const object = await paths.open(given, old ? "history" : "read", context);
        const { path } = object;
        const content = await (old ? contentOfVersion(db, path, old) : objects.current(object));
        const claims = await claimsOn(db, path);
        if (content !== undefined) return { path, current_hash: sha256(content), version, claims, content };
        throw new GrammarError(
          "not_found",
          old ? `${path} has no content at version ${old}.` : `${path} does not exist.`,
          old
            ? "Choose a version from OBJECT_HISTORY that is not a deletion."
            : `Look for it with OBJECT_LIST, or create it with OBJECT_MUTATE and the hash "${NEW}".`,
          { claims },
        );
      },
    }),
    /**
     * @reference row OBJECT_LIST
     * `deleted` needs `OBJECT_HISTORY` in scope, and for `row:` the owner.
     */
    capability({
      ...READS,
      key: "OBJECT_LIST",
      what: "List the shared files or stored objects whose paths start alike.",
      whenToUse: "you need an object's path, or want to see what a folder holds.",
      args: {
        prefix: pathStart.optional().describe("how the paths start, such as src/ or db:"),
        limit,
        cursor,
        deleted: z
          .boolean()
          .default(false)
          .describe("list those that were deleted instead; OBJECT_HISTORY has them"),
      },
      example: "db:notes/",
      tests: ["a page of paths, in order.", "expect type(objects) == 'array'"],
      routes: ["GET /api/objects"],
      async run({ prefix = "", limit, cursor = "", deleted }, context) {
        if (deleted) await requireRightTo(directory, "OBJECT_HISTORY", context);
        const range = { start: prefix, after: cursor, limit: limit + 1 };
        const { total, names } = await paths.list(range, deleted ? "deleted" : "existing", context);
        return {
          total,
          objects: names.slice(0, limit).map((path) => ({ path })),
          next: names.length > limit ? names[limit - 1] : null,
        };
      },
    }),
    /**
     * @reference row OBJECT_HISTORY
     * Whoever may read a file or stored object may read its versions, deletions included. History is never pruned, so
     * replace any secret that was written. An edit by another program becomes an `outside` version when a row next
     * looks. To restore a version, read it and write it back.
     */
    capability({
      ...READS,
      key: "OBJECT_HISTORY",
      what: "List the kept versions of a shared file or stored object, newest first, with who wrote each.",
      whenToUse: "you want to know who changed an object, or to recover what was overwritten or deleted.",
      args: { path, limit, cursor: numberCursor },
      example: "db:notes/plan.md",
      tests: ["a page of versions.", "expect type(versions) == 'array'"],
      routes: ["GET /api/objects/-/history"],
      async run({ path, limit, cursor }, context) {
        const object = await paths.open(path, "history", context);
        // What is there now may be unreadable, which is when its history is most wanted.
        await objects.current(object).catch((error: unknown) => {
          if (!(error instanceof GrammarError)) throw error;
        });
        const page = await pageOfHistory(db, object.path, limit, cursor ? Number(cursor) : undefined);
        return { path: object.path, ...page };
      },
    }),
  ];
}

const EXAMPLE = "db:notes/plan.md|9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08";

const current_hash = z.string().trim().toLowerCase().describe("the hash that you last read");

type Target = { path: string; current_hash: string };

function existing(path: string, content: string | undefined): string {
  if (content !== undefined) return content;
  throw new GrammarError("not_found", `${path} does not exist.`, "Look for it with OBJECT_LIST.");
}

/** Whether the raw arguments name a `row:` path. In a list or a tag's body, the path comes first. */
function isOfRow(given: Json): boolean {
  const path = isJsonObject(given) ? given.path : [given].flat()[0];
  return typeof path === "string" && /^\s*row:/i.test(path);
}

export function writeRows(paths: Paths, objects: Objects) {
  const WRITES = { ontology: "objects", reachesOutside: ({ path }: Target) => paths.reachesOutside(path) };

  async function change(
    intent: "write" | "delete",
    { path, current_hash }: Target,
    context: CallContext,
    edit: Edit,
  ) {
    const object = await paths.open(path, intent, context);
    return objects.change({ object, expectedHash: current_hash, edit }, context);
  }

  return [
    /**
     * @reference row OBJECT_MUTATE
     * An old hash gets 409 `STALE`, with the present `content` and `current_hash`. If the two changes touch separate
     * lines or a row's separate fields, it also has `merged`, to send with the new hash. There is no `merged` if both
     * changed one line, even in the same way, or one inserted right beside the other's change. Nor is there for a text
     * of over 100,000 lines, or if one side added or removed over 1,000 or is too costly to compare. When many write at
     * once, pause randomly between tries.
     */
    capability({
      ...WRITES,
      key: "OBJECT_MUTATE",
      definesRows: isOfRow,
      what: "Write or create a shared file or stored object, without overwriting anyone else's change.",
      whenToUse:
        "you have read an object and have its whole new content. On STALE, redo your change on the content in the answer and send it again.",
      args: {
        path,
        current_hash: current_hash.describe(`the hash that you last read, or ${NEW} to create`),
        content: text.describe("the whole new content"),
      },
      example: `db:notes/plan.md|${NEW}|First, write the tests.`,
      tests: ["the new hash and version, and any claims.", "expect current_hash != null"],
      effect: "write",
      routes: ["PUT /api/objects/:path{[^]+}"],
      largeBody: true,
      run: (args, context) => change("write", args, context, () => args.content),
    }),
    /**
     * @reference row OBJECT_PATCH
     * A line ending in `find` matches LF, CRLF or CR.
     */
    capability({
      ...WRITES,
      key: "OBJECT_PATCH",
      definesRows: isOfRow,
      what: "Edit a shared file or stored object by replacing one piece of its text.",
      whenToUse: "you have read an object and your change is small, so sending it whole would be waste.",
      args: {
        path,
        current_hash,
        find: text.min(1).describe("exact text that is there once"),
        replace: text.describe("the text to put in its place"),
      },
      example: `${EXAMPLE}|tests|docs`,
      tests: ["the new hash and version, and any claims.", "expect current_hash != null"],
      effect: "write",
      routes: ["PATCH /api/objects/:path{[^]+}"],
      largeBody: true,
      run: (args, context) =>
        change("write", args, context, (before) =>
          patched(existing(args.path, before), args.find, args.replace),
        ),
    }),
    capability({
      ...WRITES,
      key: "OBJECT_DELETE",
      what: "Delete a shared file or stored object whose hash you have read. Its history stays.",
      whenToUse: "an object should no longer exist.",
      args: { path, current_hash },
      example: EXAMPLE,
      tests: ["the path, and the version that records the deletion.", "expect deleted"],
      effect: "destructive",
      routes: ["DELETE /api/objects/:path{[^]+}"],
      run: (args, context) =>
        change("delete", args, context, (before) => {
          existing(args.path, before);
          return undefined;
        }),
    }),
  ];
}

const DAY_MINUTES = 24 * 60;

export function claimRow(db: Database, paths: Paths) {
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

  /**
   * @reference row FILE_CLAIM
   * Reads and writes show it in `claims`. It lasts at most a day, and claiming again renews it. You release only your
   * own, unless you are the owner.
   */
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
