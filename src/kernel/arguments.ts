import { z } from "zod";
import { type ErrorCode, GrammarError, quoted } from "./errors.js";
import { isJsonObject, type Json, type JsonObject } from "./json.js";

/** Any JSON object, passed on untouched: Zod's own record type would copy it and lose a `__proto__` member. */
export const jsonObject = z.custom<JsonObject>(isJsonObject, "expected an object").meta({ type: "object" });

/** The arguments of a call that another row makes: by position or by name. */
export const callArguments = z
  .custom<Json[] | JsonObject>(
    (value) => typeof value === "object" && value !== null,
    "expected an object or an array",
  )
  .meta({ type: ["object", "array"] });

const SET_BY_SERVER = [
  "hash",
  "test_state",
  "tested_at",
  "last_response",
  "invocation_curl",
  "created_at",
  "updated_at",
];

export function unknownField(name: string, known: string[], code: ErrorCode): GrammarError {
  const bySelf = code === "invalid_row" && SET_BY_SERVER.includes(name);
  return new GrammarError(
    code,
    bySelf ? `Only the server sets ${name}.` : `${quoted(name)} is not known here.`,
    bySelf
      ? "Leave it out. A row's test state comes from DIR_TEST, and its hash goes back as expected_hash."
      : `Leave it out. ${known.length > 0 ? `The names are: ${known.join(", ")}.` : "There are no arguments."}`,
    { argument: name.slice(0, 100) },
  );
}

/** Checks input against a schema, and refuses it by the name of the first field that does not fit. */
export function parseArguments<Schema extends z.ZodObject>(
  schema: Schema,
  input: JsonObject,
  code: ErrorCode,
  prefix = "",
): z.output<Schema> {
  const parsed = schema.safeParse(input);
  if (parsed.success) return parsed.data;
  const { issues } = parsed.error;
  const issue =
    issues.find((candidate) => candidate.code === "unrecognized_keys") ?? (issues[0] as z.core.$ZodIssue);
  if (issue.code === "unrecognized_keys" && issue.path.length === 0) {
    throw unknownField(issue.keys[0] ?? "", Object.keys(schema.shape), code);
  }
  const argument = String(issue.path[0]);
  const problem =
    input[argument] === undefined
      ? "is missing"
      : `does not fit: ${issue.message.replace(/^Invalid input: /, "")}`;
  throw new GrammarError(
    code,
    `${prefix}${z.core.toDotPath(issue.path)} ${problem}.`,
    `Correct ${argument} and send it again.`,
    {
      argument,
      ...misfitAt(issue.path.map(String), input[argument] === undefined ? "is missing" : reasonOf(issue)),
    },
  );
}

/** Which argument, or part of one, does not fit, and the rest of a sentence that starts with its name. */
type Misfit = { path: string[]; reason: string };

/** It is for a door that has its own names for arguments, as a form has labels. JSON leaves it out. */
const MISFIT = Symbol("misfit");

export const misfitAt = (path: string[], reason: string): JsonObject => ({ [MISFIT]: { path, reason } });

export const misfitOf = ({ details }: GrammarError): Misfit | undefined =>
  (details as { [MISFIT]?: Misfit })[MISFIT];

const KINDS: Record<string, string> = {
  int: "a whole number",
  number: "a number",
  string: "text",
  array: "a list",
  object: "a JSON object",
};

function reasonOf(issue: z.core.$ZodIssue): string {
  // Any message but Zod's own was written for people, and says what "it" is or else what to do.
  if (issue.message.startsWith("it ")) return issue.message.slice("it ".length);
  if (!/^(?:Invalid|Too (?:small|big)|Unrecognized)/.test(issue.message))
    return `is not valid: ${issue.message}`;
  if (issue.code === "invalid_value") return `must be one of: ${issue.values.join(", ")}`;
  if (issue.code === "invalid_type")
    return issue.message.endsWith("undefined")
      ? "is missing"
      : `must be ${KINDS[issue.expected] ?? issue.expected}`;
  if (issue.code !== "too_small" && issue.code !== "too_big") return "is not in the form that it needs";
  const isSmall = issue.code === "too_small";
  const bound = isSmall ? issue.minimum : issue.maximum;
  const unit = { string: "characters", array: "items" }[issue.origin as string];
  if (unit && isSmall && bound === 1) return "is missing";
  const [within, beyond] = isSmall ? ["at least", "more than"] : ["at most", "less than"];
  const limit = `${issue.inclusive === false ? beyond : within} ${bound.toLocaleString("en")}`;
  return unit ? `must have ${limit} ${unit}` : `must be ${limit}`;
}

/** A database or a file would alter a lone surrogate, and the content would no longer match its hash. */
export const text = z.string().refine((value) => value.isWellFormed(), "it holds a broken Unicode character");

export const oneLine = text.trim().refine((value) => !/\p{Cc}/u.test(value), "write it on one line");

/** A cursor that is a position. */
export const numberCursor = z
  .string()
  .regex(/^\d{1,15}$/, "send the next of the previous page")
  .optional()
  .describe("the next of the previous page");
