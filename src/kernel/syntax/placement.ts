import { quoted } from "../errors.js";
import { isJsonObject, type JsonObject, textOf } from "../json.js";
import type { InputSchema } from "../row.js";

const DELIMITED_STYLES = ["spaceDelimited", "pipeDelimited", "tabDelimited"] as const;
const FORM_STYLES = ["form", ...DELIMITED_STYLES, "deepObject"] as const;

/**
 * @reference format Argument placement
 * In place of a template, an `http` row's `input_schema` can say where each argument goes, as imported rows do. For
 * the target `PATCH https://api.example.com/items/{id}`, write `id: {type: string, x-in: path}`.
 *
 * | On a property | Meaning |
 * |---|---|
 * | `x-in` | `path`, `query`, `querystring` (the whole query), `header`, `cookie`, `field` (a member of the body) or `body` (the rest of it) |
 * | `x-name` | Its name on the wire |
 * | `x-style`, `x-explode` | OpenAPI's `style` and `explode`, with `tabDelimited`. Delimited styles also work in a path or header. With neither, an object in a form is sent as JSON |
 * | `x-media-type` | The type that the value, or its multipart part, is written in |
 * | `x-file` | Multipart text is sent as a file |
 * | `x-path` | Slashes are kept |
 * | `x-allow-reserved` | Percent-escapes and `:/?@$,;=` are kept, except a path's `?` |
 * | `x-encoding` | These keywords for each member of a `querystring` form |
 *
 * The schema's root takes `x-body-type` (JSON by default), `x-body-required` (send a body even with no fields),
 * `x-headers` (constant headers) and `x-response-headers` (more names to return).
 *
 * A file is text, or `{mime_type, base64, filename}` with `filename` optional. `null` is sent in JSON, is empty in a
 * form, and elsewhere omits the argument. An empty, `.` or `..` path segment, a line break in a header, and a field
 * that contradicts the body are `bad_arguments`.
 */

/** Where `x-in` can put an argument, and the styles of each place, its default first. */
export const STYLES_BY_PLACE = {
  path: ["simple", "label", "matrix", ...DELIMITED_STYLES],
  query: FORM_STYLES,
  /** The whole query. */
  querystring: ["form"],
  header: ["simple", ...DELIMITED_STYLES],
  cookie: ["form", "cookie"],
  /** One member of the body. */
  field: FORM_STYLES,
  /** The whole body. Beside fields, it holds the members that have no argument of their own. */
  body: ["form"],
} as const;

export type Place = keyof typeof STYLES_BY_PLACE;
export type Style = (typeof STYLES_BY_PLACE)[Place][number];

/** The keywords of one property. */
export type PlacementKeywords = {
  "x-in"?: Place;
  "x-name"?: string;
  "x-style"?: Style;
  "x-explode"?: boolean;
  "x-media-type"?: string;
  "x-file"?: boolean;
  "x-path"?: boolean;
  "x-allow-reserved"?: boolean;
  /** For a whole query that is a form, the keywords of its members. */
  "x-encoding"?: Record<string, PlacementKeywords>;
};

/** The keywords at the root of a schema. */
export type RequestKeywords = {
  "x-body-type"?: string;
  "x-body-required"?: boolean;
  "x-headers"?: Record<string, string>;
  "x-response-headers"?: string[];
};

/** A property's keywords with their defaults filled in. */
export interface Placement {
  argument: string;
  place: Place;
  /** The name on the wire. */
  name: string;
  style: Style;
  explode: boolean;
  /** False when the style is only the default, and an object in a form is then sent as JSON. */
  isStyled: boolean;
  mediaType?: string;
  isFile: boolean;
  keepsSlashes: boolean;
  allowsReserved: boolean;
  encoding: Record<string, PlacementKeywords>;
}

export const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
export const HEADER_VALUE = /^[\t\x20-\x7e\xa0-\xff]*$/;
export const PATH_PLACEHOLDER = /\{([^{}/]+)\}/g;
/** These frame or route a request, so only the HTTP client sets them. */
export const FRAMING_HEADER =
  /^(?:host|content-length|transfer-encoding|connection|upgrade|keep-alive|expect)$/i;

export type BodyKind = "json" | "form" | "multipart" | "raw";

export function bodyKindOf(mediaType: string): BodyKind {
  if (/^[^;]*[/+]json\s*(?:;|$)/i.test(mediaType)) return "json";
  if (/^application\/x-www-form-urlencoded/i.test(mediaType)) return "form";
  return /^multipart\//i.test(mediaType) ? "multipart" : "raw";
}

/** What goes before each item, in a media type that is a sequence of JSON values with a line for each. */
export function itemPrefixOf(mediaType: string): string | undefined {
  if (/^[^;]*[/+]json-seq\s*(?:;|$)/i.test(mediaType)) return "\x1e";
  return /^[^;]*[/+](?:x-)?(?:ndjson|jsonl|jsonlines)\s*(?:;|$)/i.test(mediaType) ? "" : undefined;
}

export const explodesByDefault = (style: Style | undefined): boolean =>
  style === "form" || style === "cookie";

export function placementOf(argument: string, keywords: PlacementKeywords, place: Place): Placement {
  const style = keywords["x-style"] ?? STYLES_BY_PLACE[place][0];
  return {
    argument,
    place,
    name: keywords["x-name"] ?? argument,
    style,
    explode: keywords["x-explode"] ?? explodesByDefault(style),
    isStyled: (keywords["x-style"] ?? keywords["x-explode"]) !== undefined,
    mediaType: keywords["x-media-type"],
    isFile: keywords["x-file"] === true,
    keepsSlashes: keywords["x-path"] === true,
    allowsReserved: keywords["x-allow-reserved"] === true,
    encoding: keywords["x-encoding"] ?? {},
  };
}

/** For a schema that `checkPlacement` has passed. */
export function placementsOf(schema: InputSchema): Placement[] {
  return Object.entries(schema.properties as Record<string, PlacementKeywords>).flatMap(
    ([argument, keywords]) => (keywords["x-in"] ? placementOf(argument, keywords, keywords["x-in"]) : []),
  );
}

/** Every reason why the arguments of this schema could not be placed in a request to this target. */
export function checkPlacement(target: string, schema: InputSchema): string[] {
  const malformed = [
    ...Object.entries(schema.properties).flatMap(([name, property]) => keywordProblems(name, property)),
    ...rootProblems(schema),
  ];
  if (malformed.length > 0) return malformed;
  const placements = placementsOf(schema);
  if (placements.length === 0) return [];
  return [...pathProblems(target, schema, placements), ...bodyProblems(schema, placements)];
}

const KEYWORD_TYPES = {
  "x-name": "string",
  "x-media-type": "string",
  "x-explode": "boolean",
  "x-file": "boolean",
  "x-allow-reserved": "boolean",
};

function keywordProblems(argument: string, property: JsonObject): string[] {
  const { "x-in": place, "x-style": style, "x-name": name = argument, "x-media-type": mediaType } = property;
  if (place === undefined) return [];
  const subject = `The argument ${quoted(argument)}`;
  if (typeof place !== "string" || !Object.hasOwn(STYLES_BY_PLACE, place)) {
    return [`${subject} has an x-in that is not one of ${Object.keys(STYLES_BY_PLACE).join(", ")}.`];
  }
  const problems = Object.entries(KEYWORD_TYPES)
    .filter(([keyword, type]) => property[keyword] !== undefined && typeof property[keyword] !== type)
    .map(([keyword, type]) => `${subject} has an ${keyword} that is not a ${type}.`);
  const styles: readonly unknown[] = STYLES_BY_PLACE[place as Place];
  if (style !== undefined && !styles.includes(style)) {
    problems.push(`${subject} has an x-style that is not one of ${styles.join(", ")}.`);
  }
  if (typeof mediaType === "string" && !HEADER_VALUE.test(mediaType)) {
    problems.push(`${subject} has an x-media-type that is not a media type.`);
  }
  if (place === "header" && !isSettableHeader(textOf(name))) {
    problems.push(`${subject} cannot be sent as the header ${quoted(textOf(name))}.`);
  }
  const { "x-encoding": encoding = {} } = property;
  for (const keywords of isJsonObject(encoding) ? Object.values(encoding) : [null]) {
    if (isJsonObject(keywords)) problems.push(...keywordProblems(argument, { ...keywords, "x-in": "field" }));
    else problems.push(`${subject} has an x-encoding that is not an object of keywords for each member.`);
  }
  return problems;
}

const isSettableHeader = (name: string): boolean => HEADER_NAME.test(name) && !FRAMING_HEADER.test(name);
const isHeaderValue = (value: unknown): boolean => typeof value === "string" && HEADER_VALUE.test(value);

function rootProblems(schema: InputSchema): string[] {
  const {
    "x-headers": headers = {},
    "x-body-type": bodyType = "",
    "x-response-headers": wanted = [],
  } = schema;
  if (!Array.isArray(wanted) || !wanted.every((name) => typeof name === "string" && HEADER_NAME.test(name)))
    return ["x-response-headers is not a list of header names."];
  if (!isHeaderValue(bodyType)) return ["x-body-type is not a media type."];
  if (!isJsonObject(headers)) return ["x-headers is not an object of names and values."];
  return Object.entries(headers)
    .filter(([name, value]) => !isSettableHeader(name) || !isHeaderValue(value))
    .map(([name]) => `In x-headers, ${quoted(name)} cannot be sent.`);
}

function pathProblems(target: string, schema: InputSchema, placements: Placement[]): string[] {
  const path = target.replace(/[?#].*/s, "").replace(/\$\$|\$\{\w+\}/g, "");
  const placeholders = [...path.matchAll(PATH_PLACEHOLDER)].map((found) => found[1] ?? "");
  const inPath = placements.filter(({ place }) => place === "path");
  return [
    ...placeholders
      .filter((placeholder) => !inPath.some(({ name }) => name === placeholder))
      .map((placeholder) => `No argument with x-in path fills {${placeholder}} in the target.`),
    ...inPath.flatMap(({ argument, name }) => {
      if (!placeholders.includes(name))
        return `The target has no {${name}} for the argument ${quoted(argument)}.`;
      return schema.required?.includes(argument)
        ? []
        : `The path argument ${quoted(argument)} must be required.`;
    }),
  ];
}

function bodyProblems(schema: RequestKeywords & InputSchema, placements: Placement[]): string[] {
  const bodies = placements.filter(({ place }) => place === "body").length;
  const hasFields = placements.some(({ place }) => place === "field");
  const bodyType = schema["x-body-type"];
  if (bodies > 1) return ["Only one argument can have x-in body."];
  return hasFields && bodyType !== undefined && bodyKindOf(bodyType) === "raw"
    ? [`A body of type ${quoted(bodyType)} has no fields; use one argument with x-in body.`]
    : [];
}
