import { z } from "zod";

/** A database or a file would alter a lone surrogate, and the content would no longer match its hash. */
export const text = z.string().refine((value) => value.isWellFormed(), "it holds a broken Unicode character");

export const oneLine = text.trim().refine((value) => !/\p{Cc}/u.test(value), "write it on one line");

/** A cursor that is a position. */
export const numberCursor = z
  .string()
  .regex(/^\d{1,15}$/, "send the next of the previous page")
  .optional()
  .describe("the next of the previous page");
