import { quoted } from "../../../kernel/errors.js";
import { type Json, type JsonObject, stringsOf, textOf } from "../../../kernel/json.js";
import { bodyKindOf } from "../../../kernel/syntax/placement.js";
import type { Warn } from "./description.js";

const STYLE_BY_FORMAT: Record<string, string> = {
  ssv: "spaceDelimited",
  tsv: "tabDelimited",
  pipes: "pipeDelimited",
};

function styleOf({ type, collectionFormat }: JsonObject): JsonObject {
  return type === "array"
    ? { style: STYLE_BY_FORMAT[textOf(collectionFormat)], explode: collectionFormat === "multi" }
    : {};
}

/** A Swagger 2.0 parameter is its own schema. */
export const upgradeParameter = (parameter: JsonObject): JsonObject => ({
  schema: parameter,
  ...parameter,
  ...styleOf(parameter),
});

/** The OpenAPI 3 request body that a Swagger 2.0 operation's `body` or `formData` parameters amount to. */
export function upgradeBody(
  parameters: JsonObject[],
  consumes: Json | undefined,
  warn: Warn,
): JsonObject | undefined {
  const header = parameters.find(
    ({ in: place, name }) => place === "header" && /^content-type$/i.test(textOf(name)),
  );
  const mediaTypes = stringsOf(header?.enum ?? consumes);
  const body = parameters.find((parameter) => parameter.in === "body");
  if (body) {
    for (const { name } of parameters.filter(
      (other) => other !== body && /^(?:body|formData)$/.test(textOf(other.in)),
    ))
      warn(`The parameter ${quoted(textOf(name))} was left out, since another one is the whole body.`);
    const isBinary = (body.schema as JsonObject | undefined)?.format === "binary";
    const usable = mediaTypes.filter((type) => !isBinary || bodyKindOf(type) === "raw");
    const types = usable.length > 0 ? usable : [isBinary ? "application/octet-stream" : "application/json"];
    const content = Object.fromEntries(types.map((type) => [type, { schema: body.schema }]));
    return { required: body.required, description: body.description, content };
  }
  const fields = parameters.filter((parameter) => parameter.in === "formData");
  if (fields.length === 0) return undefined;
  const kinds = mediaTypes.map(bodyKindOf);
  const isMultipart =
    fields.some(({ type }) => type === "file") || (kinds.includes("multipart") && !kinds.includes("form"));
  const schema = {
    type: "object",
    properties: Object.fromEntries(fields.map((field) => [field.name, field.schema ?? field])),
    required: fields.filter((field) => field.required === true).map((field) => textOf(field.name)),
  };
  const encoding = Object.fromEntries(fields.map((field) => [field.name, styleOf(field)]));
  return {
    content: {
      [isMultipart ? "multipart/form-data" : "application/x-www-form-urlencoded"]: { schema, encoding },
    },
  };
}
