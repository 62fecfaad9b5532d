import { type JsonObject, stringifyJson } from "../../../kernel/json.js";
import type { InputSchema } from "../../../kernel/row.js";
import type { RequestKeywords } from "../../../kernel/syntax/placement.js";
import { objectOr } from "../loose.js";
import { viewOf } from "../schema/merge.js";
import type { Schema } from "../schema/schema.js";
import { writeSchema } from "../schema/write.js";
import { asSentence, plainText, shorten } from "../text.js";
import type { NamedArgument } from "./argument.js";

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

/** The API's default is told in words: as a `default` keyword, a client or the server might send it. */
function annotationsOf(argument: NamedArgument): JsonObject {
  const { name, wireName, place, keywords, schema } = argument;
  const fallback = viewOf(schema).notes?.default;
  const told = shorten(descriptionOf(argument), MOST_DESCRIPTION_CHARS);
  const description =
    fallback === undefined || /\bdefault/i.test(told)
      ? told
      : `${asSentence(told)} Default: ${shorten(stringifyJson(fallback), 60)}.`.trim();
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
