import { z } from "zod";
import { jsonObject, oneLine, text } from "../arguments.js";
import { type Json, stringifyJson } from "../json.js";
import { EFFECTS, KEY_PATTERN, MAX_TIMEOUT_MS, ROW_TYPES, TIERS } from "../row.js";

const MAX_CONTENT_CHARS = 200_000;

export const axis = oneLine.toLowerCase().min(1).max(64);

export const rowKey = z.string().trim().toUpperCase().describe("the row's key");

export const machineName = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^[a-z0-9][a-z0-9._-]{0,63}$/, "use up to 64 letters, digits, dots, dashes and underscores");

/** The fields of a write, in positional order. */
export const DRAFT_FIELDS = {
  key: rowKey
    .regex(KEY_PATTERN, "use up to 64 letters, digits and underscores, starting with a letter")
    .describe("the row's key"),
  type: z.enum(ROW_TYPES).describe("the kind of row"),
  target: text
    .trim()
    .max(8000)
    .default("")
    .describe("a function's name, METHOD url, provider/model, or an MCP tool"),
  content: text.max(MAX_CONTENT_CHARS).describe("the documentation block, then the template"),
  auth: text.max(8000).nullable().optional().describe("how a vault name is sent, such as bearer:VAR"),
  server: z.custom<Json>().optional().describe("how to reach an upstream MCP server"),
  input_schema: jsonObject.nullable().optional().describe("JSON Schema; derived from ARGS when left out"),
  ontology: axis.optional().describe("the job"),
  provider: axis.optional().describe("whose system it touches"),
  tier: z.enum(TIERS).optional().describe("core, standard or deep"),
  effect: z.enum(EFFECTS).optional().describe("read, write or destructive"),
  sensitive: z.boolean().optional().describe("reached only by the owner, or a scope that names it"),
  enabled: z.boolean().optional().describe("whether it can be called"),
  timeout_ms: z.int().min(1).max(MAX_TIMEOUT_MS).optional().describe("how long a call may take"),
  machine: machineName
    .or(z.literal(""))
    .nullable()
    .optional()
    .describe("the joined machine on which its process runs; null for the server"),
};

export const expectedHash = z.string().describe("the hash that you last read");

export type Draft = z.output<z.ZodObject<typeof DRAFT_FIELDS>>;

/** It is written with a row, and is no part of its definition. It is parsed into the text that is stored. */
export const outputSchema = jsonObject
  .transform((schema) => stringifyJson(schema))
  .refine((json) => json.length <= MAX_CONTENT_CHARS, `it is over ${MAX_CONTENT_CHARS} characters`)
  .nullable()
  .optional()
  .describe("JSON Schema of the result, for its signature; kept when left out");

export type OutputSchema = z.output<typeof outputSchema>;

export const draftWithHash = z.strictObject({
  ...DRAFT_FIELDS,
  output_schema: outputSchema,
  expected_hash: expectedHash.optional(),
});

export const rowBatch = z.array(jsonObject).max(200);
