import { z } from "zod";
import { oneLine } from "../capability/fields.js";

const LONGEST_PATH = 600;

export const pathStart = oneLine.max(LONGEST_PATH);

export const path = pathStart
  .min(1)
  .describe("a path such as src/main.ts, or file:PATH, db:PATH or row:KEY to say which kind");

export const limit = z.int().min(1).max(1000).default(100).describe("how many on a page");

export const cursor = z.string().optional().describe("the next of the previous page");
