import { z } from "zod";
import { type Capability, capability, Forward } from "../../../kernel/capability.js";
import type { CallOptions } from "../../../kernel/context.js";
import { isJsonObject, type Json, type JsonObject, tryParseJson } from "../../../kernel/json.js";

const args = {
  key: z.string().min(1).describe("the row's key, from DIR_SEARCH"),
  args: z
    .custom<Json[] | JsonObject | string>(
      (value) => typeof value === "string" || (typeof value === "object" && value !== null),
      "expected an object",
    )
    .meta({ type: ["object", "array", "string"] })
    .optional()
    .describe("the row's arguments, as an object by name"),
};

/** Models often send the object as JSON text. Any other text is a positional body. */
function forward(
  key: string,
  given: Json[] | JsonObject | string | undefined,
  changes: Partial<CallOptions>,
): Forward {
  if (typeof given !== "string") return new Forward({ key, args: given }, changes);
  const parsed = tryParseJson(given);
  return new Forward(isJsonObject(parsed) ? { key, args: parsed } : { key, body: given }, changes);
}

const WRAPPER = {
  args,
  example: 'ECHO|{"text":"hello"}',
  tests: ["the row's own result.", 'expect contains "hello"'],
  ontology: "directory",
  tier: "core",
  access: "tokens",
  forwards: true,
} satisfies Partial<Capability>;

/** For clients that can call only the tools that they were shown. */
export const dispatchWrappers = [
  capability({
    ...WRAPPER,
    key: "DISPATCH",
    what: "Call any row by its key.",
    whenToUse:
      "DIR_SEARCH has found the row that you need. For a row whose effect is read, prefer DISPATCH_READ.",
    effect: "destructive",
    passesOnReadOnly: "in_scripts",
    run: ({ key, args }) => forward(key, args, {}),
  }),
  capability({
    ...WRAPPER,
    key: "DISPATCH_READ",
    what: "Call a row that only reads, by its key.",
    whenToUse: "DIR_SEARCH has found a row whose effect is read. Any other row is refused.",
    effect: "read",
    run: ({ key, args }) => forward(key, args, { readOnly: true }),
  }),
];
