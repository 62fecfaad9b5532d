import { type Json, type JsonObject, objectOr, stringifyJson } from "../../../kernel/json.js";
import type { InputSchema } from "../../../kernel/row.js";
import {
  explodesByDefault,
  type Place,
  type PlacementKeywords,
  type RequestKeywords,
  type Style,
} from "../../../kernel/syntax/placement.js";
import type { References } from "../references.js";
import { type Schema, viewOf } from "../schema/schema.js";
import { writeSchema } from "../schema/write.js";
import { asSentence, plainText, shorten } from "../text.js";

/** One thing that a caller can give: a parameter, a member of the body, or the whole body. */
export interface Argument {
  place: Place;
  wireName: string;
  schema: Schema;
  required: boolean;
  description: string;
  keywords: PlacementKeywords;
  /** Its value in EX, when it has one. */
  example?: Json;
}

export type NamedArgument = Argument & { name: string };

/** The keywords for a style, leaving out what is the default for the place. */
export function styleKeywords(
  styles: readonly Style[],
  written: Json | undefined,
  explode: Json | undefined,
): PlacementKeywords {
  const style = styles.find((name) => name === written) ?? styles[0];
  return {
    ...(style !== styles[0] && { "x-style": style }),
    ...(typeof explode === "boolean" && explode !== explodesByDefault(style) && { "x-explode": explode }),
  };
}

/** The examples that a parameter or a media type gives. */
export function examplesOf(holder: JsonObject, refs: References): Json[] {
  const named = Object.values(objectOr(refs.optional(holder.examples)));
  return [
    refs.optional(holder.example),
    ...named
      .map((example) => objectOr(refs.optional(example)))
      .map(({ dataValue, value }) => dataValue ?? value),
  ].filter((example) => example !== undefined);
}

const MOST_NAME_CHARS = 56;

/** Gives each argument a distinct name that every MCP client accepts. Earlier ones keep the plainer name. */
export function nameArguments<Item extends Pick<Argument, "wireName" | "place">>(
  list: Item[],
): (Item & { name: string })[] {
  const taken = new Set(["__proto__"]);
  return list.map((argument) => {
    const stem =
      argument.wireName
        .normalize("NFKD")
        .replace(/\p{M}/gu, "")
        .replace(/[<>]=?/g, (sign) => `_${sign.startsWith("<") ? "l" : "g"}t${sign.endsWith("=") ? "e" : ""}`)
        .replace(/^[^\w]+|[^\w-]+$/g, "")
        .replace(/[^\w-]+/g, "_")
        .slice(0, MOST_NAME_CHARS) || "value";
    const place = argument.place === "field" ? "body" : argument.place;
    let name = taken.has(stem) ? `${stem}_${place}` : stem;
    for (let count = 2; taken.has(name); count++) name = `${stem}_${count}`;
    taken.add(name);
    return { ...argument, name };
  });
}

const MOST_DESCRIPTION_CHARS = 240;

export const descriptionOf = ({ description, schema }: NamedArgument): string =>
  plainText(description || (viewOf(schema).notes?.description ?? ""));

export function inputSchemaOf(
  list: NamedArgument[],
  choice: Schema | undefined,
  keywords: RequestKeywords,
): InputSchema {
  const { properties, ...rest } = writeSchema({
    // The wrapper keeps an argument whose schema is marked read-only, as a path's id often is.
    properties: Object.fromEntries(
      list.map(({ name, schema }) => [name, { allOf: [schema], notes: { readOnly: false } }]),
    ),
    ...(choice && renamed(choice, list)),
  });
  return {
    type: "object",
    properties: Object.fromEntries(
      list.map((argument) => [
        argument.name,
        { ...objectOr(objectOr(properties)[argument.name]), ...annotationsOf(argument) },
      ]),
    ),
    required: list.filter(({ required }) => required).map(({ name }) => name),
    ...rest,
    "x-arg-order": list.map(({ name }) => name),
    ...keywords,
  };
}

/** The API's default goes in the description, since a client or this server might send a `default` keyword's value. */
function annotationsOf(argument: NamedArgument): JsonObject {
  const { name, wireName, place, keywords, schema } = argument;
  const fallback = viewOf(schema).notes?.default;
  const prose = shorten(descriptionOf(argument), MOST_DESCRIPTION_CHARS);
  const description =
    fallback === undefined || /\bdefault/i.test(prose)
      ? prose
      : `${asSentence(prose)} Default: ${shorten(stringifyJson(fallback), 60)}.`.trim();
  return {
    ...(description && { description }),
    "x-in": place,
    ...(name !== wireName && place !== "body" && { "x-name": wireName }),
    ...keywords,
  };
}

/** A choice among the body's variants, in the arguments' names. */
function renamed(choice: Schema, list: NamedArgument[]): Schema {
  const nameOf = (wireName: string): string =>
    list.find((argument) => argument.place === "field" && argument.wireName === wireName)?.name ?? wireName;
  const rename = ({ required, properties }: Schema): Schema => ({
    required: required?.map(nameOf),
    properties:
      properties &&
      Object.fromEntries(Object.entries(properties).map(([name, item]) => [nameOf(name), item])),
  });
  return { notes: choice.notes, oneOf: choice.oneOf?.map(rename), anyOf: choice.anyOf?.map(rename) };
}
