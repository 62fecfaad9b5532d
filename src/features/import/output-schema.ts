import {
  isJsonObject,
  type Json,
  type JsonObject,
  objectOr,
  stringifyJson,
  stringsOf,
} from "../../kernel/json.js";
import { typeOfValue } from "../../kernel/json-schema.js";
import { isBinaryType } from "../../kernel/media.js";
import { spend } from "../../kernel/metering/meter.js";
import { outlineOf, schemaOf } from "../../kernel/shapes/outline.js";
import { readerOf, VariantReader } from "../../kernel/shapes/variants.js";
import { bodyKindOf } from "../../kernel/syntax/placement.js";
import type { Description, Operation } from "./openapi/description.js";
import type { References } from "./references.js";

/** How much of a result a row keeps, in characters of TypeScript. */
const ROOM = 3000;
const EXAMPLE_DEPTH = 6;

const EMPTY = { const: "" };
const TEXT = { type: "string" };
const BYTES = { properties: { mime_type: TEXT, base64: TEXT }, required: ["mime_type", "base64"] };

/** Null if the schema tells nothing. */
function kept(reader: VariantReader, schema: Json): JsonObject | null {
  const outline = outlineOf(reader, schema, ROOM);
  return outline.some(({ type }) => type) ? schemaOf(outline) : null;
}

/**
 * An `mcp` row gives what a tool's text says, and keeps the whole result where that differs from its structure. No
 * schema tells which it will be, so the description gives one expression that reads them all.
 */
export function outputOfTool(outputSchema: Json | undefined): JsonObject | null {
  if (!isJsonObject(outputSchema)) return null;
  const reader = readerOf(outputSchema);
  const whole = {
    properties: { content: { type: "array" }, structuredContent: outputSchema },
    required: ["content", "structuredContent"],
  };
  const anyOf: Json[] = [outputSchema, whole];
  let description = "Read its result r as r.structuredContent ?? r.";
  const [only, ...others] = reader.read(outputSchema).flatMap(({ members = [] }) => [...members]);
  if (only && others.length === 0) {
    // The text may leave out a wrapper such as `{result: …}`. A number's or a boolean's text never equals it.
    const [name, member] = only;
    const types = reader.read(member).map(({ type }) => type);
    if (types.some((type) => !type || ["string", "array", "object"].includes(type))) {
      anyOf.push(member);
      description = `Read its result r as (r.structuredContent ?? r)[${stringifyJson(name)}] ?? r.`;
    }
    if (types.includes("string")) {
      anyOf.push({ type: "object" });
      description += " Text that is JSON may come parsed.";
    }
  }
  const schema = kept(reader, { anyOf });
  return schema && { ...schema, description };
}

/** A broken reference in a response costs only that part of its shape. */
export const responseReader = (refs: References): VariantReader =>
  new VariantReader((reference) => (refs.canFollow(reference) ? refs.targetOf(reference) : undefined));

/** What an `http` row gives for each of an operation's successes. `accept` is the header that it sends. */
export function outputOfOperation(
  { refs, isSwagger }: Description,
  { method, definition }: Operation,
  accept: string | undefined,
  reader: VariantReader,
): JsonObject | null {
  if (method === "HEAD") return kept(reader, EMPTY);
  const responses = Object.entries(objectOr(refs.optional(definition.responses)));
  const anyOf = responses
    .filter(([status]) => status.startsWith("2") || (status === "default" && responses.length === 1))
    .flatMap(([status, node]): Json[] => {
      if (status === "204" || status === "205") return [EMPTY];
      const response = objectOr(refs.optional(node));
      const offers = Object.entries(isSwagger ? contentOf(response, accept) : objectOr(response.content));
      const json = offers.find(([type]) => type === accept) ?? offers.find(([type]) => mayBeJson(type));
      return (json ? [json] : offers).map(([type, media]) => bodyOf(type, objectOr(media), reader));
    });
  return anyOf.length > 0 ? kept(reader, { anyOf }) : null;
}

const mayBeJson = (type: string): boolean => bodyKindOf(type) === "json" || type === "*/*";

/** A Swagger 2.0 response, as OpenAPI 3 has it. */
function contentOf({ schema, examples }: JsonObject, accept = "application/json"): JsonObject {
  const example = objectOr(examples)["application/json"];
  if (schema === undefined && example === undefined) return {};
  return Object.fromEntries(accept.split(", ").map((type) => [type, { schema, example }]));
}

function bodyOf(type: string, media: JsonObject, reader: VariantReader): Json {
  const { schema = true, examples } = media;
  const { type: declared, format } = objectOr(schema);
  if (isBinaryType(type)) return BYTES;
  if (declared === "file" || stringsOf(format).includes("binary")) return { anyOf: [TEXT, BYTES] };
  if (!mayBeJson(type)) return /^text\/|xml|yaml|json/i.test(type) ? TEXT : { anyOf: [TEXT, BYTES] };
  const example = media.example ?? objectOr(Object.values(objectOr(examples))[0]).value;
  if (typeof example !== "object" || example === null) return schema;
  // Some descriptions show members, such as a page's cursor, only in an example.
  const variants = reader.read(schema);
  if (variants.length > 1 || variants[0]?.each) return schema;
  const added = Array.isArray(example)
    ? example
    : Object.fromEntries(Object.entries(example).filter(([name]) => !variants[0]?.members?.has(name)));
  const fits = (variants[0]?.type ?? typeOfValue(example)) === typeOfValue(example);
  return fits ? { allOf: [schema, schemaOfExample(added, EXAMPLE_DEPTH)] } : schema;
}

function schemaOfExample(value: Json | undefined, depth: number): JsonObject {
  spend(10);
  if (value === null || value === undefined || depth === 0) return {};
  if (Array.isArray(value)) return { type: "array", items: schemaOfExample(value[0], depth - 1) };
  if (!isJsonObject(value)) return { type: typeOfValue(value) };
  const members = Object.entries(value).map(([name, one]) => [name, schemaOfExample(one, depth - 1)]);
  return { properties: Object.fromEntries(members) };
}
