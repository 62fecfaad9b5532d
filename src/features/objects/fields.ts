import { z } from "zod";
import { text } from "../../kernel/fields.js";

const LONGEST_PATH = 600;

/** It is never trimmed, since a space can be all that tells two files apart. */
export const pathStart = text.max(LONGEST_PATH).refine((value) => !value.includes("\0"), "it holds a NUL");

export const path = pathStart
  .min(1)
  .describe("a path such as src/main.ts, or file:PATH, db:PATH or row:KEY to say which kind");

export const limit = z.int().min(1).max(1000).default(100).describe("how many on a page");

export const cursor = z.string().optional().describe("the next of the previous page");
