import { z } from "zod";
import { type Change, capability } from "../../../kernel/capability.js";
import { NEW } from "../../../kernel/compare-and-swap.js";
import type { CallContext } from "../../../kernel/context.js";
import { GrammarError } from "../../../kernel/errors.js";
import { text } from "../../../kernel/fields.js";
import { isJsonObject, type Json } from "../../../kernel/json.js";
import { path } from "../fields.js";
import type { Edit, Objects } from "../objects.js";
import { patched } from "../patch.js";
import type { Paths } from "../paths.js";

const EXAMPLE = "db:notes/plan.md|9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08";

const current_hash = z.string().trim().toLowerCase().describe("the hash that you last read");

type Target = { path: string; current_hash: string };

function existing(path: string, content: string | undefined): string {
  if (content !== undefined) return content;
  throw new GrammarError("not_found", `${path} does not exist.`, "Look for it with OBJECT_LIST.");
}

/** The path comes first, however the arguments are spelt. */
function isOfRow(given: Json): boolean {
  const path = isJsonObject(given) ? given.path : [given].flat()[0];
  return typeof path === "string" && path.trimStart().startsWith("row:");
}

export function objectWrites(paths: Paths, objects: Objects) {
  const WRITES = { ontology: "objects", reachesOutside: ({ path }: Target) => paths.reachesOutside(path) };

  async function change(
    intent: "write" | "delete",
    { path, current_hash }: Target,
    context: CallContext,
    edit: Edit,
  ): Promise<Change> {
    const object = await paths.open(path, intent, context);
    return objects.change({ object, expectedHash: current_hash, edit }, context);
  }

  return [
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
      run: (args, context) => change("write", args, context, () => args.content),
    }),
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
