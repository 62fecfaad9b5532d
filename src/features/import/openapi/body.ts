import { quoted } from "../../../kernel/errors.js";
import { type Json, type JsonObject, member, objectOr } from "../../../kernel/json.js";
import {
  type BodyKind,
  bodyKindOf,
  itemPrefixOf,
  type PlacementKeywords,
  type RequestKeywords,
  STYLES_BY_PLACE,
} from "../../../kernel/syntax/placement.js";
import { exampleFor } from "../example/value.js";
import { isXml, xmlExample } from "../example/xml.js";
import type { References } from "../references.js";
import type { SchemaReader } from "../schema/read.js";
import {
  isReadOnly,
  NOTHING,
  propertyOf,
  requiredOf,
  type Schema,
  typeOf,
  variantsOf,
  viewOf,
} from "../schema/schema.js";
import { type Argument, examplesOf, styleKeywords } from "./arguments.js";
import type { Warn } from "./description.js";

export interface Body {
  arguments: Argument[];
  keywords: RequestKeywords;
  /** What the fields must satisfy together, by their names on the wire. */
  choice?: Schema;
}

const PREFERENCE: BodyKind[] = ["json", "form", "multipart", "raw"];
const EXAMPLE_CHARS = 320;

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
        maxChars: EXAMPLE_CHARS,
      });
    const required = requestBody.required === true;
    return {
      keywords,
      arguments: [{ place: "body", wireName: "body", schema, required, description, keywords: {}, example }],
    };
  };
  const description = refs.text(requestBody.description) || (viewOf(offer.schema).notes?.description ?? "");
  if (isXml(mediaType)) {
    const example = xmlExample(offer.schema, hints, EXAMPLE_CHARS);
    return whole(FILE, `The request body, as XML text (${mediaType}). ${description}`, example);
  }
  const isList = typeOf(viewOf(offer.schema)) === "array";
  if (isList && itemPrefixOf(mediaType) !== undefined) {
    const example = exampleFor(offer.schema, { name: "body", hints, maxChars: EXAMPLE_CHARS });
    const prose = `The request body: a list of items, which is sent as ${mediaType}, or that text. ${description}`;
    return whole({ anyOf: [offer.schema, FILE] }, prose, example);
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
  const example = objectOr(exampleFor(offer.schema, { name: "body", hints, maxChars: EXAMPLE_CHARS }));
  const encodingOf = (name: string): JsonObject => refs.object(member(refs.object(media.encoding), name));
  const fields = fieldsOf(variants, { kind, isRequired, example, encodingOf });
  const mayBeEmpty = isRequired && !fields.some(({ required }) => required);
  return {
    arguments: fields,
    keywords: { ...keywords, ...(mayBeEmpty && { "x-body-required": true }) },
    choice: isRequired ? choiceOf(viewOf(offer.schema), variants, fields) : undefined,
  };
}

interface BodyFacts {
  kind: BodyKind;
  isRequired: boolean;
  example: JsonObject;
  encodingOf(name: string): JsonObject;
}

const FILE_EXAMPLE = "file contents";

/** Bytes as an argument: text, or the protocol's `{mime_type, base64}`. */
export const FILE: Schema = {
  type: ["string", "object"],
  properties: {
    mime_type: { type: ["string"] },
    base64: { type: ["string"] },
    filename: { type: ["string"] },
  },
  required: ["mime_type", "base64"],
  notes: { name: "file", examples: [FILE_EXAMPLE] },
};

const isFile = (schema: Schema | undefined): boolean =>
  schema !== undefined && variantsOf(schema).some((view) => view.notes?.binary);
const isFileList = (schema: Schema): boolean => variantsOf(schema).some((view) => isFile(view.items));

/** One argument for each member that any variant of an object body has. */
function fieldsOf(variants: Schema[], { kind, isRequired, example, encodingOf }: BodyFacts): Argument[] {
  const names = variants.flatMap((view) =>
    [...Object.keys(view.properties ?? {}), ...requiredOf(view)].filter(
      (name) => !isReadOnly(propertyOf(view, name)),
    ),
  );
  const fields = [...new Set(names)].map((wireName): Argument => {
    const options = [...new Set(variants.flatMap((view) => propertyOf(view, wireName) ?? []))];
    const declared = options.length > 1 ? { anyOf: options } : (options[0] ?? {});
    const files = kind === "multipart" ? filesSchema(declared) : undefined;
    const value = member(example, wireName);
    return {
      place: "field",
      wireName,
      schema: files ?? declared,
      required: isRequired && variants.every((view) => requiredOf(view).includes(wireName)),
      description: options.map((option) => viewOf(option).notes?.description).find(Boolean) ?? "",
      keywords:
        kind === "json"
          ? {}
          : { ...encodingKeywords(encodingOf(wireName), kind, declared), ...(files && { "x-file": true }) },
      example: files && value !== undefined ? (isFile(declared) ? FILE_EXAMPLE : [FILE_EXAMPLE]) : value,
    };
  });
  return [...fields, ...otherFields(variants)];
}

/** The schema to ask of the caller when a part of a multipart body is a file, or several. */
function filesSchema(declared: Schema): Schema | undefined {
  const list: Schema = { type: ["array"], items: FILE };
  if (isFile(declared)) return isFileList(declared) ? { anyOf: [FILE, list] } : FILE;
  return isFileList(declared) ? list : undefined;
}

export function encodingKeywords(
  { style, explode, contentType, allowReserved }: JsonObject,
  kind: BodyKind,
  schema: Schema,
): PlacementKeywords {
  const isObject = typeOf(viewOf(schema)) === "object";
  // In a form, only JSON changes how a value is written, and a text is taken to be JSON already.
  const usesType =
    typeof contentType === "string" &&
    (bodyKindOf(contentType) === "json"
      ? typeOf(viewOf(schema)) !== "string" || isFile(schema)
      : kind === "multipart");
  return {
    ...styleKeywords(STYLES_BY_PLACE.field, style, explode),
    // Stated outright, since an object with no style of its own is sent as JSON.
    ...(isObject &&
      explode !== false &&
      (style === "form" || (style === undefined && explode === true)) && { "x-style": "form" }),
    ...(usesType && style === undefined && { "x-media-type": contentType }),
    ...(allowReserved === true && kind === "form" && { "x-allow-reserved": true }),
  };
}

/** A body that allows members beyond those it names gets one more argument to hold them. */
function otherFields(variants: Schema[]): Argument[] {
  const isOpen = variants.some(
    (view) => view.patternProperties || (view.additionalProperties ?? NOTHING) !== NOTHING,
  );
  if (!isOpen) return [];
  const description = "More members for the request body.";
  return [
    {
      place: "body",
      wireName: "other_fields",
      schema: { type: ["object"] },
      required: false,
      description,
      keywords: {},
    },
  ];
}

/** The extra constraints of each variant, beyond those on the single arguments. Undefined if any variant has none. */
function choiceOf(body: Schema, variants: Schema[], fields: Argument[]): Schema | undefined {
  const named = fields.filter(({ place }) => place === "field");
  const branches = variants.map((view): Schema => {
    const required = named
      .filter((field) => !field.required && requiredOf(view).includes(field.wireName))
      .map((field) => field.wireName);
    const narrowed = named.flatMap(({ wireName, schema, keywords }): [string, Schema][] => {
      const own = propertyOf(view, wireName) ?? (view.additionalProperties === NOTHING ? NOTHING : schema);
      return own === schema || (keywords["x-file"] && own !== NOTHING) ? [] : [[wireName, own]];
    });
    return {
      ...(required.length > 0 && { required }),
      ...(narrowed.length > 0 && { properties: Object.fromEntries(narrowed) }),
    };
  });
  if (branches.length < 2 || branches.some((branch) => !branch.required && !branch.properties))
    return undefined;
  return { [body.oneOf ? "oneOf" : "anyOf"]: branches, notes: { discriminated: body.notes?.discriminated } };
}
