import type { Json, JsonObject } from "../../../kernel/json.js";
import {
  explodesByDefault,
  type Place,
  type PlacementKeywords,
  type Style,
} from "../../../kernel/syntax/placement.js";
import { objectOr } from "../loose.js";
import type { References } from "../references.js";
import type { Schema } from "../schema/schema.js";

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
export function nameArguments(list: Argument[]): NamedArgument[] {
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
