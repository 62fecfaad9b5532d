import { z } from "zod";
import { capability } from "../../../kernel/capability.js";
import { NEW } from "../../../kernel/compare-and-swap.js";
import { GrammarError } from "../../../kernel/errors.js";
import { numberCursor } from "../../../kernel/fields.js";
import { sha256 } from "../../../kernel/hash.js";
import type { Database } from "../../../kernel/store/store.js";
import { contentOfVersion, pageOfHistory } from "../../../kernel/store/versions.js";
import { claimsOn } from "../claims.js";
import { cursor, limit, path, pathStart } from "../fields.js";
import type { Objects } from "../objects.js";
import type { Paths } from "../paths.js";

const READS = { effect: "read", ontology: "objects" } as const;

export function objectReads(db: Database, paths: Paths, objects: Objects) {
  return [
    capability({
      ...READS,
      key: "OBJECT_READ",
      what: "Read a shared file or stored object, with the hash needed to change it.",
      whenToUse: "before OBJECT_MUTATE, OBJECT_PATCH or OBJECT_DELETE, or to get back an old version.",
      args: { path, version: z.int().min(1).optional().describe("an old version, from OBJECT_HISTORY") },
      example: "row:OBJECT_READ",
      tests: ["the content, its hash and any claims.", "expect current_hash != null"],
      routes: ["GET /api/objects/:path{[^]+}"],
      async run({ path: given, version }, context) {
        const object = await paths.open(given, version ? "history" : "read", context);
        const { path } = object;
        const content = await (version ? contentOfVersion(db, path, version) : objects.current(object));
        const claims = await claimsOn(db, path);
        if (content !== undefined) return { path, current_hash: sha256(content), version, claims, content };
        throw new GrammarError(
          "not_found",
          version ? `${path} has no content at version ${version}.` : `${path} does not exist.`,
          version
            ? "Choose a version from OBJECT_HISTORY that is not a deletion."
            : `Look for it with OBJECT_LIST, or create it with OBJECT_MUTATE and the hash "${NEW}".`,
          { claims },
        );
      },
    }),
    capability({
      ...READS,
      key: "OBJECT_LIST",
      what: "List the shared files or stored objects whose paths start alike.",
      whenToUse: "you need an object's path, or want to see what a folder holds.",
      args: {
        prefix: pathStart.optional().describe("how the paths start, such as src/ or db:"),
        limit,
        cursor,
      },
      example: "db:notes/",
      tests: ["a page of paths, in order.", "expect type(objects) == 'array'"],
      routes: ["GET /api/objects"],
      async run({ prefix = "", limit, cursor = "" }, context) {
        const { total, names } = await paths.list(prefix, cursor, limit + 1, context);
        return {
          total,
          objects: names.slice(0, limit).map((path) => ({ path })),
          next: names.length > limit ? names[limit - 1] : null,
        };
      },
    }),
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
