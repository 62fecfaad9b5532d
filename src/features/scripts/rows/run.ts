import { z } from "zod";
import { capability } from "../../../kernel/capability.js";
import { GrammarError } from "../../../kernel/errors.js";
import { type Json, type JsonObject, tryParseJson } from "../../../kernel/json.js";
import { MAX_TIMEOUT_MS } from "../../../kernel/row.js";
import type { Scripts } from "../../../runners/script/run.js";

/** Each try reads the rest of the body. */
const MOST_TRIES = 8;

const unclearInput = (): GrammarError =>
  new GrammarError(
    "bad_arguments",
    "The body has `|{` too many times to tell where its code ends.",
    "Give code and input by name, or write the bar in the code's strings as \\x7c.",
  );

/** Code is full of pipes and backslashes, so in a body it is taken as it is, up to any `|{…}` that ends the body. */
function readBody(body: string): JsonObject {
  let tries = 0;
  for (const { index } of body.matchAll(/(?<!\|)\|\s*\{\s*["}]/g)) {
    if (++tries > MOST_TRIES) throw unclearInput();
    const input = tryParseJson(body.slice(index + 1));
    if (input !== undefined) return { code: body.slice(0, index), input };
  }
  return { code: body };
}

export const scriptRun = (scripts: Scripts) =>
  capability({
    key: "SCRIPT_RUN",
    what: "Run JavaScript that calls rows, and get only what it returns.",
    whenToUse: "a job pages, joins or filters. DIR_GET gives rows' types.",
    args: {
      code: z
        .string()
        .min(1)
        .describe("an async function's body; await call(KEY, {args}) gives a row's result, or throws"),
      input: z.custom<Json>().meta({ type: "object" }).optional().describe("the code's input"),
    },
    example: 'return await call("ECHO", {text: input.word})|{"word":"hello"}',
    tests: ["what the code returns.", 'expect contains "hello"'],
    effect: "destructive",
    ontology: "scripts",
    tier: "core",
    access: "unspent_tokens",
    passesOnReadOnly: "always",
    readBody,
    reachesOutside: true,
    // The owner cannot edit this row, so its time is left to the limit script_seconds.
    timeoutMs: MAX_TIMEOUT_MS,
    continues: (request, options) => scripts.pausedAt(request, options),
    run: (request, context) => scripts.run(request, context),
  });
