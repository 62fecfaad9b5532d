import { z } from "zod";
import { GrammarError } from "../../kernel/errors.js";
import { isJsonObject, type Json, type JsonObject, sizeOf } from "../../kernel/json.js";
import { type Limits, overLimit } from "../../kernel/limits.js";

const MOST_PAGES = 10_000;
/** Loose, so that one malformed tool does not hide the others. */
export const TOOLS_PAGE = z.looseObject({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });

type Page = z.output<typeof TOOLS_PAGE>;

/**
 * Every page of `tools/list`, with each tool as the upstream gave it. Cursors are opaque, so an empty or repeated
 * one is followed too. Some servers mean the end by those, which shows when the page brings nothing new.
 */
export async function allTools(
  { upstream_bytes }: Limits,
  askPage: (params: { cursor?: string }) => Promise<Page>,
): Promise<JsonObject[]> {
  const tools: JsonObject[] = [];
  const names = new Set<Json | undefined>();
  const doubtful = new Set<string | undefined>([""]);
  let size = 0;
  let cursor: string | undefined;
  for (let pages = 1; ; pages++) {
    const page = await askPage(cursor === undefined ? {} : { cursor }).catch((error: unknown): Page => {
      if (cursor === "" && isInvalidCursor(error)) return { tools: [] };
      throw error;
    });
    // What is no object is reported as a tool with no name.
    const listed = page.tools.map((tool): JsonObject => (isJsonObject(tool) ? tool : {}));
    if (doubtful.has(cursor) && listed.every(({ name }) => names.has(name))) return tools;
    size += sizeOf(page.tools as Json, new WeakMap());
    if (size > upstream_bytes || pages > MOST_PAGES)
      throw overLimit("The list of tools", "upstream_bytes", upstream_bytes);
    for (const tool of listed) {
      tools.push(tool);
      names.add(tool.name);
    }
    if (typeof page.nextCursor !== "string") return tools;
    doubtful.add(cursor);
    cursor = page.nextCursor;
  }
}

/** It refused the request itself, where any other failure may hide more tools. */
const isInvalidCursor = (error: unknown): boolean =>
  error instanceof GrammarError &&
  (error.details.status === 400 || (isJsonObject(error.details.body) && error.details.body.code === -32_602));
