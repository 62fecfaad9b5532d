// What each end of a move checks in the other's messages, since the two may be of different versions.
import { z } from "zod";
import type { MoveSteps, StepAnswer, StepRequest } from "./move.js";

const nothing = z.object({});
const text = z.string();
const count = z.int().min(0);
const hash = text.regex(/^[0-9a-f]{64}$/);
const rows = z.array(z.array(z.union([text, z.number(), z.null(), z.object({ hash })])));
const columns = z
  .array(text)
  .min(1)
  .refine((names) => new Set(names).size === names.length);
const table = z.object({ name: text, columns });

export const REQUESTS: { [Step in keyof MoveSteps]: z.ZodType<StepRequest<Step>> } = {
  hello: nothing,
  "vault-key": z.object({ digest: text }),
  snapshot: z.object({ restore: text.optional() }),
  rows: z.object({ snapshot: text, table, after: z.number().optional() }),
  part: z.object({ snapshot: text, hash, part: count }),
  release: z.object({ snapshot: text }),
  restore: z.object({ restore: text, format: count, signing_key: text, vault_key: text.optional() }),
  "add-part": z.object({ restore: text, hash, bytes: count, part: count, text }),
  "add-rows": z
    .object({ restore: text, table, at: count, rows })
    .refine((page) => page.rows.every((row) => row.length === page.table.columns.length), { path: ["rows"] }),
  finish: z.object({ restore: text, vault_key: text.optional() }),
  cancel: nothing,
};

export const ANSWERS: { [Step in keyof MoveSteps]: z.ZodType<StepAnswer<Step>> } = {
  hello: nothing,
  "vault-key": z.object({ in_force: z.boolean() }),
  snapshot: z.object({ snapshot: text, format: count, tables: z.array(text) }),
  rows: z.object({ rows, next: z.number().optional() }),
  part: z.object({ text, more: z.boolean() }),
  release: nothing,
  restore: z.object({ done: z.record(text, count) }),
  "add-part": nothing,
  "add-rows": nothing,
  finish: z.object({ resealed: z.boolean() }),
  cancel: z.object({ cancelled: z.boolean() }),
};

/** Undefined if it is not JSON. A cell's number must stay a double, which `parseJson` does not promise. */
export function messageIn(content: string): unknown {
  try {
    return JSON.parse(content);
  } catch {
    return undefined;
  }
}
