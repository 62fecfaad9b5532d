import { z } from "zod";
import { GrammarError } from "../../kernel/errors.js";
import { isJsonObject, type Json, type JsonObject, sizeOf } from "../../kernel/json.js";
import { type Limits, overLimit } from "../../kernel/limits.js";

const MOST_PAGES = 10_000;

/** Each list's method, and the field that tells its items apart. */
export const LISTS = {
  tools: { method: "tools/list", id: "name" },
  prompts: { method: "prompts/list", id: "name" },
  resources: { method: "resources/list", id: "uri" },
  resourceTemplates: { method: "resources/templates/list", id: "uriTemplate" },
};

export type ListName = keyof typeof LISTS;

/** Loose, so that one malformed item does not hide the others. */
export const pageSchema = (list: ListName) =>
  z.looseObject({ [list]: z.array(z.unknown()), nextCursor: z.string().nullish() });

/**
 * Every page of a list, with each item as the upstream gave it. Cursors are opaque, so an empty or repeated
 * one is followed too. Some servers mean the end by those, which shows when the page brings nothing new.
 */
export async function allPages(
  list: ListName,
  { upstream_bytes }: Limits,
  askPage: (params: { cursor?: string }) => Promise<JsonObject>,
): Promise<JsonObject[]> {
  const { id } = LISTS[list];
  const items: JsonObject[] = [];
  const seen = new Set<Json | undefined>();
  const doubtful = new Set<string | undefined>([""]);
  let size = 0;
  let cursor: string | undefined;
  for (let pages = 1; ; pages++) {
    const page = await askPage(cursor === undefined ? {} : { cursor }).catch((error: unknown): JsonObject => {
      if (cursor === "" && isInvalidCursor(error)) return { [list]: [] };
      throw error;
    });
    // An item that is not an object is reported as one with no name.
    const listed = (page[list] as Json[]).map((item): JsonObject => (isJsonObject(item) ? item : {}));
    if (doubtful.has(cursor) && listed.every((item) => seen.has(item[id]))) return items;
    size += sizeOf(page[list], new WeakMap());
    if (size > upstream_bytes || pages > MOST_PAGES)
      throw overLimit(`The list of ${list}`, "upstream_bytes", upstream_bytes);
    for (const item of listed) {
      items.push(item);
      seen.add(item[id]);
    }
    if (typeof page.nextCursor !== "string") return items;
    doubtful.add(cursor);
    cursor = page.nextCursor;
  }
}

/** Only a refusal of the cursor means the end of the list. Any other failure may hide more items. */
const isInvalidCursor = (error: unknown): boolean =>
  error instanceof GrammarError &&
  (error.details.status === 400 || (isJsonObject(error.details.body) && error.details.body.code === -32_602));
