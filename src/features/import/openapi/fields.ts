import { type JsonObject, member } from "../../../kernel/json.js";
import {
  type BodyKind,
  bodyKindOf,
  type PlacementKeywords,
  STYLES_BY_PLACE,
} from "../../../kernel/syntax/placement.js";
import { isReadOnly, requiredOf, typeOf, variantsOf, viewOf } from "../schema/merge.js";
import { NOTHING, propertyOf, type Schema } from "../schema/schema.js";
import { type Argument, styleKeywords } from "./argument.js";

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
export function fieldsOf(
  variants: Schema[],
  { kind, isRequired, example, encodingOf }: BodyFacts,
): Argument[] {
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

/** A body that invites members beyond those it names gets one more argument to hold them. */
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

/** What each variant asks beyond what the flat arguments already do, or nothing when one asks no more. */
export function choiceOf(body: Schema, variants: Schema[], fields: Argument[]): Schema | undefined {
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
