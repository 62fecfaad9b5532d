import type { Call } from "../answer.js";
import { misfitAt, unknownField } from "../arguments.js";
import { type ErrorCode, GrammarError, messageOf } from "../errors.js";
import { type Json, type JsonLimits, type JsonObject, member, stringifyJson, tryParseJson } from "../json.js";
import { typeOfValue, typesOf } from "../json-schema.js";
import type { Offload } from "../metering/offload.js";
import type { InputSchema } from "../row.js";
import type { Row } from "../rows/row.js";
import { piecesInBody, splitBody, unquoted } from "../syntax/body.js";
import type { Misfit } from "../validation/rule.js";

const BOOLEAN_BY_WORD = new Map(
  Object.entries({ true: true, yes: true, 1: true, false: false, no: false, 0: false }),
);

export interface BindOptions {
  limits: JsonLimits;
  /** The error for a name that the row does not have. */
  misfit?: ErrorCode;
  /** The row can pass on names beyond its properties, if its schema allows them outright. */
  mayBeOpen?: boolean;
}

export const badArgument = (argument: string, problem: string, reason = problem): GrammarError =>
  new GrammarError(
    "bad_arguments",
    `${argument} ${problem}.`,
    `Correct ${argument}, following args and ex, and call again.`,
    { argument, ...misfitAt([argument], reason) },
  );

/** Names a call's values and converts each to its declared type. */
export function bindArguments(
  schema: InputSchema,
  { body, args }: Pick<Call, "body" | "args">,
  options: BindOptions,
): JsonObject {
  const order = schema["x-arg-order"];
  const given =
    args ?? splitBody(order.length === 0 ? (body ?? "").trim() : (body ?? ""), piecesInBody(schema));
  if (Array.isArray(given) && given.length > order.length) {
    const message = `The row takes ${order.length} argument${order.length === 1 ? "" : "s"}, and was given ${given.length}.`;
    throw new GrammarError("bad_arguments", message, "Leave out the extra ones, following args and ex.");
  }
  const named = Array.isArray(given) ? {} : given;
  const further = Object.keys(named).filter((name) => named[name] !== undefined && !order.includes(name));
  const isOpen = options.mayBeOpen && Boolean(schema.additionalProperties || schema.patternProperties);
  if (further[0] !== undefined && !isOpen)
    throw unknownField(further[0], order, options.misfit ?? "bad_arguments");

  const bound: [string, Json][] = [];
  for (const [index, name] of order.entries()) {
    const property = schema.properties[name] ?? {};
    const required = schema.required?.includes(name) === true;
    const value = Array.isArray(given) ? given[index] : member(given, name);
    const types = value === undefined ? [] : typesFor(property, schema);
    const leftOut =
      value === undefined ||
      (value === null && !types.includes("null")) ||
      (value === "" && !required && (args === undefined || !types.includes("string")));
    if (!leftOut) {
      const piece = args === undefined ? unquoted(String(value), property) : value;
      bound.push([name, convert(piece, types, args === undefined, options.limits)]);
    }
    // An imported row's defaults are the upstream's to apply.
    else if (property.default !== undefined && property["x-in"] === undefined)
      bound.push([name, property.default]);
    else if (required) throw badArgument(name, `($${index + 1}) is missing`, "is missing");
  }
  return Object.fromEntries(
    further.length > 0 ? [...bound, ...further.map((name) => [name, named[name]])] : bound,
  );
}

const knownTypes = new WeakMap<JsonObject, string[]>();

function typesFor(property: JsonObject, schema: InputSchema): string[] {
  const types = knownTypes.get(property) ?? typesOf(property, schema);
  knownTypes.set(property, types);
  return types;
}

/** A value that cannot be converted is left as it is, for validation to name. */
function convert(value: Json, types: string[], fromBody: boolean, limits: JsonLimits): Json {
  const takesText = types.includes("string");
  if (typeof value !== "string") {
    const becomesText = takesText && typeof value !== "object" && !types.includes(typeOfValue(value));
    return becomesText ? String(value) : value;
  }
  // Only a body has no way to say that a piece is not text.
  if (takesText && (!fromBody || types.every((type) => type === "string" || type === "null"))) return value;
  const parsed = tryParseJson(value, limits);
  if (parsed !== undefined && typeof parsed !== "string" && types.includes(typeOfValue(parsed))) {
    const losesNothing = parsed !== null && (typeof parsed === "object" || String(parsed) === value);
    if (!takesText || losesNothing) return parsed;
  }
  return !takesText && types.includes("boolean")
    ? (BOOLEAN_BY_WORD.get(value.trim().toLowerCase()) ?? value)
    : value;
}

/** Holds bound arguments to the row's whole schema. */
export async function validateArguments(row: Row, args: JsonObject, offload: Offload): Promise<void> {
  const error = await row
    .validator()
    .then((validate) => validate(args, offload))
    .catch((error: unknown) => {
      if (error instanceof GrammarError) throw error;
      throw new GrammarError(
        "invalid_row",
        `The row's input_schema cannot be used: ${messageOf(error)}`,
        "Ask the owner to correct the row.",
      );
    });
  if (error) throw misfit(error);
}

function misfit({ path, message, missing, detail }: Misfit): GrammarError {
  const [argument = missing ?? "The arguments", ...inside] = path.split("/").slice(1);
  const place = inside.length > 0 ? `at /${inside.join("/")} ` : "";
  const problem = path === "" && missing ? "is missing" : `${place}${message}`;
  return badArgument(
    argument,
    problem + (detail === undefined ? "" : `: ${stringifyJson(detail).slice(0, 400)}`),
  );
}
