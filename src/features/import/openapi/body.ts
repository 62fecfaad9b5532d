import { quoted } from "../../../kernel/errors.js";
import { type Json, type JsonObject, member } from "../../../kernel/json.js";
import {
  type BodyKind,
  bodyKindOf,
  itemPrefixOf,
  type RequestKeywords,
} from "../../../kernel/syntax/placement.js";
import { exampleFor } from "../example/value.js";
import { objectOr } from "../loose.js";
import type { References } from "../references.js";
import { typeOf, variantsOf, viewOf } from "../schema/merge.js";
import type { SchemaReader } from "../schema/read.js";
import type { Schema } from "../schema/schema.js";
import { type Argument, examplesOf } from "./argument.js";
import type { Warn } from "./description.js";
import { choiceOf, FILE, fieldsOf } from "./fields.js";
import { isXml, xmlExample } from "./xml-example.js";

export interface Body {
  arguments: Argument[];
  keywords: RequestKeywords;
  /** What the fields must satisfy together, by their names on the wire. */
  choice?: Schema;
}

const PREFERENCE: BodyKind[] = ["json", "form", "multipart", "raw"];
const EXAMPLE_ROOM = 320;

/** An object becomes one argument for each member. Any other body is one argument. */
export function bodyOf(
  requestBody: JsonObject,
  refs: References,
  schemas: SchemaReader,
  warn: Warn,
): Body | undefined {
  const offers = Object.entries(refs.object(requestBody.content)).map(([written, node]) => {
    const media = refs.object(node);
    const schema: Schema =
      media.schema === undefined && media.itemSchema !== undefined
        ? { type: ["array"], items: schemas.read(media.itemSchema) }
        : schemas.read(media.schema);
    const isStructured = ["object", "array"].includes(typeOf(variantsOf(schema)[0] ?? {}) ?? "");
    const isJson = /\*\+json/.test(written) || (written.includes("*") && isStructured);
    const mediaType = isJson ? "application/json" : written.replace(/^(multipart\/[^;]*);.*/i, "$1");
    return { mediaType, kind: bodyKindOf(mediaType), media, schema };
  });
  const rank = ({ kind, mediaType }: (typeof offers)[number]): number =>
    PREFERENCE.indexOf(kind) - (mediaType === "application/json" ? 1 : 0);
  const [offer] = offers.sort((first, second) => rank(first) - rank(second));
  if (!offer) return undefined;

  const { mediaType, kind, media } = offer;
  const hints = examplesOf(media, refs);
  const keywords: RequestKeywords = mediaType === "application/json" ? {} : { "x-body-type": mediaType };
  const whole = (schema: Schema, description: string, given?: Json): Body => {
    const example =
      given ??
      exampleFor(schema, {
        name: "body",
        hints: schema === FILE ? hints.filter((hint) => typeof hint === "string") : hints,
        room: EXAMPLE_ROOM,
      });
    const required = requestBody.required === true;
    return {
      keywords,
      arguments: [{ place: "body", wireName: "body", schema, required, description, keywords: {}, example }],
    };
  };
  const description = refs.text(requestBody.description) || (viewOf(offer.schema).notes?.description ?? "");
  if (isXml(mediaType)) {
    const example = xmlExample(offer.schema, hints, EXAMPLE_ROOM);
    return whole(FILE, `The request body, as XML text (${mediaType}). ${description}`, example);
  }
  const isList = typeOf(viewOf(offer.schema)) === "array";
  if (isList && itemPrefixOf(mediaType) !== undefined) {
    const example = exampleFor(offer.schema, { name: "body", hints, room: EXAMPLE_ROOM });
    const told = `The request body: a list of items, which is sent as ${mediaType}, or that text. ${description}`;
    return whole({ anyOf: [offer.schema, FILE] }, told, example);
  }
  if (isList && kind === "multipart")
    throw new Error(`Its ${mediaType} body is a list of parts without names, which a row cannot send.`);
  for (const [name, encoding] of Object.entries(kind === "multipart" ? refs.object(media.encoding) : {})) {
    const headers = Object.keys(objectOr(objectOr(encoding).headers)).join(", ");
    if (headers) warn(`The part ${quoted(name)} is sent without its headers ${quoted(headers)}.`);
  }
  if (kind === "raw") return whole(FILE, `The request body, as ${mediaType}. ${description}`);
  const variants = variantsOf(offer.schema);
  if (
    !variants.every((view) => typeOf(view) === "object") ||
    !variants.some((view) => Object.keys(view.properties ?? {}).length > 0)
  ) {
    const isOpen = variants.every((view) => typeOf(view) === undefined);
    const anything: Schema =
      kind === "json" ? { type: ["object", "array", "string", "number", "boolean"] } : { type: ["object"] };
    return whole(isOpen ? anything : offer.schema, description || "The request body.");
  }

  // Descriptions often omit `required` from a body that is plainly needed, so only `false` makes it optional.
  const isRequired = requestBody.required !== false;
  const example = objectOr(exampleFor(offer.schema, { name: "body", hints, room: EXAMPLE_ROOM }));
  const encodingOf = (name: string): JsonObject => refs.object(member(refs.object(media.encoding), name));
  const fields = fieldsOf(variants, { kind, isRequired, example, encodingOf });
  const mayBeEmpty = isRequired && !fields.some(({ required }) => required);
  return {
    arguments: fields,
    keywords: { ...keywords, ...(mayBeEmpty && { "x-body-required": true }) },
    choice: isRequired ? choiceOf(viewOf(offer.schema), variants, fields) : undefined,
  };
}
