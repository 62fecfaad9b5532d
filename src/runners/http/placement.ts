import { GrammarError } from "../../kernel/errors.js";
import { type JsonObject, member } from "../../kernel/json.js";
import type { InputSchema } from "../../kernel/row.js";
import {
  HEADER_VALUE,
  PATH_PLACEHOLDER,
  type Place,
  placementsOf,
  type RequestKeywords,
} from "../../kernel/syntax/placement.js";
import { badArgument, encodeBody, encodeQuery, type Placed } from "./body.js";
import type { RequestParts } from "./request.js";
import { encodedPairs, encoderOf, percentEncode, styledPairs, styledText } from "./styles.js";

/** Puts each argument whose property has `x-in` into the request. Only what the caller gave is sent. */
export function placeArguments(parts: RequestParts, schema: InputSchema, args: JsonObject): void {
  const keywords = schema as RequestKeywords;
  const placed = placementsOf(schema).flatMap((placement): Placed[] => {
    const value = member(args, placement.argument);
    return value === undefined ? [] : [[placement, value]];
  });
  const placedIn = (...places: Place[]): Placed[] => placed.filter(([{ place }]) => places.includes(place));
  // Only a body can say null. Elsewhere it means that the argument is left out.
  const valuesIn = (place: Place): Placed[] => placedIn(place).filter(([, value]) => value !== null);

  parts.path = fillPath(parts.path, placedIn("path"));
  parts.query = [
    ...parts.query,
    ...valuesIn("querystring").map(encodeQuery).filter(Boolean),
    ...valuesIn("query").flatMap(([placement, value]) => encodedPairs(placement, value)),
  ];
  for (const [name, value] of Object.entries(keywords["x-headers"] ?? {})) {
    parts.headers[name.toLowerCase()] = value;
  }
  const inBody = placedIn("body", "field");
  if (inBody.length > 0 && parts.body !== undefined) {
    throw new GrammarError(
      "invalid_row",
      "The row has a body template, and also places an argument in the body with x-in. Only one could be sent.",
      "Ask the owner to remove the template, or the x-in.",
    );
  }
  if (inBody.length > 0 || (keywords["x-body-required"] && parts.body === undefined)) {
    const { contentType, content } = encodeBody(keywords["x-body-type"] ?? "application/json", inBody);
    parts.headers["content-type"] = contentType;
    parts.body = content;
  }
  for (const header of valuesIn("header")) parts.headers[header[0].name.toLowerCase()] = headerValue(header);
  const cookies = valuesIn("cookie").flatMap(cookiesOf);
  if (cookies.length > 0) parts.headers.cookie = [parts.headers.cookie ?? [], cookies].flat().join("; ");
}

function cookiesOf([placement, value]: Placed): string[] {
  const encode = placement.style === "cookie" ? (text: string) => text : encodeCookie;
  return styledPairs(placement, value, encode).map(([name, text]) => {
    if (!/[=;]/.test(name) && !text.includes(";") && HEADER_VALUE.test(name + text)) return `${name}=${text}`;
    throw badArgument(
      placement.argument,
      'goes in a cookie as it is, which cannot hold ";", new lines or letters outside Latin-1, nor "=" in its name',
      "Escape those characters as the API expects, which is usually by percent-encoding.",
    );
  });
}

/** Many servers do not decode cookies, so only what a cookie cannot hold is encoded. */
const encodeCookie = (text: string): string => text.replace(/[^\x21-\x7e]+|[",;\\%]/g, percentEncode);

function fillPath(path: string, placed: Placed[]): string {
  if (placed.length === 0) return path;
  return path
    .split("/")
    .map((segment) => fillSegment(segment, placed))
    .join("/");
}

function fillSegment(segment: string, placed: Placed[]): string {
  const refuse = (argument: string): never => {
    throw badArgument(
      argument,
      'would make a path segment that is empty, "." or ".."',
      "Give the name or id of one resource.",
    );
  };
  let argument: string | undefined;
  const filled = segment.replace(PATH_PLACEHOLDER, (placeholder, name) => {
    const [placement, value = null] = placed.find(([candidate]) => candidate.name === name) ?? [];
    if (placement === undefined) return placeholder;
    argument = placement.argument;
    const text = styledText(placement, value, encoderOf(placement)) || refuse(argument);
    return placement.keepsSlashes && !placement.allowsReserved ? text.replaceAll("%2F", "/") : text;
  });
  return argument !== undefined && filled.split("/").some((piece) => /^(?:\.|%2e){0,2}$/i.test(piece))
    ? refuse(argument)
    : filled;
}

function headerValue([placement, value]: Placed): string {
  const text = styledText(placement, value, (item) => item);
  if (HEADER_VALUE.test(text)) return text;
  throw badArgument(
    placement.argument,
    "goes in a header, which cannot hold new lines, control characters or letters outside Latin-1",
    "Remove those characters, or percent-encode them if the API expects that.",
  );
}
