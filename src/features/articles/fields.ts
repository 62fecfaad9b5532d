import { z } from "zod";
import { numberCursor, oneLine } from "../../kernel/arguments.js";
import { SLUG } from "../../kernel/authority/scope.js";

export const EXAMPLE_BLOCK = "blk_0mjk2f9qz5d41402abc4b2a76b971";
export const EXAMPLE_HASH = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08";

export const slug = z
  .string()
  .trim()
  .max(200)
  .regex(SLUG, "use lower-case letters, digits and hyphens")
  .describe("the article's slug");

export const id = oneLine.max(100);

export const block_id = id.describe("the block's id, from BLOCK_GRAPH or BLOCK_SEARCH");

export const hash = oneLine.toLowerCase().max(100);

export const expected_hash = hash.describe("the block's content_hash when you read it");

export const expected_articles = z
  .array(slug)
  .max(10_000)
  .optional()
  .describe(
    "by name: the slugs of all the articles that you expect it to touch, to be refused if there are more",
  );

export const publish = z
  .boolean()
  .optional()
  .describe("true lets private text and images into a public article");

export const actor = oneLine.max(100).optional().describe("your name, which is shown as unverified");

export const paging = {
  limit: z.int().min(1).max(500).default(100).describe("how many on a page"),
  cursor: numberCursor,
};
