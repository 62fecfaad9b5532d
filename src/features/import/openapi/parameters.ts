import { quoted } from "../../../kernel/errors.js";
import { type JsonObject, textOf } from "../../../kernel/json.js";
import {
  bodyKindOf,
  FRAMING_HEADER,
  PATH_PLACEHOLDER,
  type PlacementKeywords,
  STYLES_BY_PLACE,
} from "../../../kernel/syntax/placement.js";
import { exampleFor } from "../example/value.js";
import type { References } from "../references.js";
import type { SchemaReader } from "../schema/read.js";
import { propertyOf, type Schema, variantsOf, viewOf } from "../schema/schema.js";
import { type Argument, examplesOf, styleKeywords } from "./arguments.js";
import { encodingKeywords } from "./body.js";
import type { Operation, Warn } from "./description.js";
import { upgradeParameter } from "./swagger.js";

const PLACES = ["path", "query", "querystring", "header", "cookie"] as const;
/** The row sets these from the body's and the answer's media types. */
const NEGOTIATED_HEADER = /^(?:accept|content-type)$/i;

/** An operation's parameters, which override those of its path. */
export function declaredParameters({ pathItem, definition }: Operation, refs: References): JsonObject[] {
  const identity = ({ in: place, name }: JsonObject): string =>
    `${textOf(place)} ${place === "header" ? textOf(name).toLowerCase() : textOf(name)}`;
  const all = [...refs.list(pathItem.parameters), ...refs.list(definition.parameters)];
  return [...new Map(all.map((parameter) => [identity(parameter), parameter])).values()];
}

/** The arguments outside the body, with those of the path first and in its order. */
export function parameterArguments(
  path: string,
  declared: JsonObject[],
  refs: References,
  schemas: SchemaReader,
  warn: Warn,
): Argument[] {
  const placeholders = new Map(
    [...path.matchAll(PATH_PLACEHOLDER)].map(([, written = ""]) => [plainPlaceholder(written), written]),
  );
  const inPath = [...placeholders].map(([name, written]) => ({
    ...(declared.find(
      (parameter) => parameter.in === "path" && plainPlaceholder(textOf(parameter.name)) === name,
    ) ?? {
      in: "path",
      type: "string",
    }),
    name,
    required: true,
    ...(written !== name && { "x-path": true }),
  }));
  const others = declared.filter(({ in: place, name }) => {
    if (place === "header" && (NEGOTIATED_HEADER.test(textOf(name)) || FRAMING_HEADER.test(textOf(name)))) {
      warn(`The header ${textOf(name).toLowerCase()} is not an argument, since the row sets it itself.`);
      return false;
    }
    if (place === "path" && !placeholders.has(plainPlaceholder(textOf(name))))
      warn(`The path parameter ${quoted(textOf(name))} was left out, since the path has no place for it.`);
    return place !== "path" && place !== "body" && place !== "formData";
  });
  return [...inPath, ...others].map((parameter) => argumentOf(parameter, refs, schemas, warn));
}

function argumentOf(written: JsonObject, refs: References, schemas: SchemaReader, warn: Warn): Argument {
  const parameter = written.schema || written.content ? written : upgradeParameter(written);
  const place = PLACES.find((name) => name === parameter.in);
  if (parameter.name === undefined) throw new Error("One of its parameters has no name.");
  const wireName = textOf(parameter.name);
  if (!place)
    throw new Error(`Its parameter ${quoted(wireName)} is not in the path, query, header or cookie.`);
  const [mediaType, media] = Object.entries(refs.object(parameter.content))[0] ?? [];
  const holder = media === undefined ? parameter : refs.object(media);
  const schema = schemas.read(holder.schema);
  const required = parameter.required === true;
  const styles = STYLES_BY_PLACE[place];
  if (parameter.style !== undefined && !styles.some((style) => style === parameter.style))
    warn(
      `The ${place} parameter ${quoted(wireName)} cannot have the style ${quoted(textOf(parameter.style))}, and is sent as ${styles[0]}.`,
    );
  const allowsReserved = parameter.allowReserved === true && (place === "path" || place === "query");
  const keepsSlashes = (): boolean =>
    allowsReserved ||
    parameter["x-path"] === true ||
    variantsOf(schema).every(({ pattern }) => requiresSlash(pattern ?? ""));
  const hints = examplesOf({ ...parameter, ...holder }, refs).filter(
    (hint) => place !== "header" || !/[^ -~]/.test(textOf(hint)),
  );
  return {
    place,
    wireName,
    schema,
    required,
    description: refs.text(parameter.description),
    keywords: {
      ...styleKeywords(styles, parameter.style, parameter.explode),
      ...(mediaType && { "x-media-type": mediaType }),
      ...(place === "path" && keepsSlashes() && { "x-path": true }),
      ...(allowsReserved && { "x-allow-reserved": true }),
      ...(place === "querystring" &&
        bodyKindOf(mediaType ?? "") === "form" &&
        memberKeywords(holder, schema, refs)),
    },
    // Optional parameters stay out of EX: a made-up cursor or filter would spoil a real call.
    example: required ? exampleFor(schema, { name: wireName, hints, maxChars: 120 }) : undefined,
  };
}

/** How the members of a whole query are written, where its media type says. */
function memberKeywords(media: JsonObject, schema: Schema, refs: References): PlacementKeywords {
  const members = Object.entries(refs.object(media.encoding)).map(([name, encoding]) => [
    name,
    encodingKeywords(refs.object(encoding), "form", propertyOf(viewOf(schema), name) ?? {}),
  ]);
  return members.length > 0 ? { "x-encoding": Object.fromEntries(members) } : {};
}

/** `{+name}` of RFC 6570 and `{name+}` of API gateways both stand for several segments. */
export const plainPlaceholder = (written: string): string => written.replace(/^\+|\+$/g, "");

const INNERMOST_GROUP = /\((\?<?[=!]|\?:|\?<\w+>)?([^()]*)\)/g;
const MOST_NESTING = 20;

/** True when every text that a pattern accepts has several path segments, as with `^projects/[^/]+$`. */
function requiresSlash(pattern: string): boolean {
  let outline = pattern.replace(/\\.|\[(?:\\.|[^\]\\])*\]/gs, (atom) =>
    /^\[?\\?\/\]?$/.test(atom) ? "/" : "x",
  );
  // Such a value is a URL, which only fits in a path when it is encoded.
  if (outline.includes("//")) return false;
  for (let depth = 0; depth < MOST_NESTING && outline.includes("("); depth++) {
    outline = outline.replace(INNERMOST_GROUP, (_, kind: string | undefined, inside: string) =>
      !kind?.endsWith("!") && alwaysHasSlash(inside) ? "/" : "x",
    );
  }
  return alwaysHasSlash(outline);
}

const alwaysHasSlash = (outline: string): boolean =>
  outline.split("|").every((branch) => /\/(?![?*]|\{0)/.test(branch));
