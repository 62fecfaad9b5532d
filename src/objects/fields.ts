import { z } from "zod";

const LONGEST_PATH = 600;

/** A database or a file would alter a lone surrogate, and the content would no longer match its hash. */
export const text = z.string().refine((value) => value.isWellFormed(), "it holds a broken Unicode character");

export const oneLine = text.trim().refine((value) => !/\p{Cc}/u.test(value), "write it on one line");

export const pathStart = oneLine.max(LONGEST_PATH);

export const path = pathStart
  .min(1)
  .describe("a path such as src/main.ts, or file:PATH, db:PATH or row:KEY to say which kind");

export const limit = z.int().min(1).max(1000).default(100).describe("how many on a page");

export const cursor = z.string().optional().describe("the next of the previous page");

/** A cursor that is a position. */
export const numberCursor = z
  .string()
  .regex(/^\d{1,15}$/, "send the next of the previous page")
  .optional()
  .describe("the next of the previous page");
