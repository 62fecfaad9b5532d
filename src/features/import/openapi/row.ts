import { type Json, type JsonObject, objectOr, stringsOf } from "../../../kernel/json.js";
import type { RowDraft, Tier } from "../../../kernel/row.js";
import type { VariantReader } from "../../../kernel/shapes/variants.js";
import { bodyKindOf, checkPlacement, HEADER_NAME, HEADER_VALUE } from "../../../kernel/syntax/placement.js";
import { writeDocBlock } from "../doc-block.js";
import { prefixOf } from "../naming.js";
import { outputOfOperation } from "../output-schema.js";
import type { SchemaReader } from "../schema/read.js";
import type { Schema } from "../schema/schema.js";
import { asSentence, plainText, sentencesOf, shorten } from "../text.js";
import { descriptionOf, inputSchemaOf, type NamedArgument, nameArguments } from "./arguments.js";
import { type Body, bodyOf, FILE } from "./body.js";
import {
  type Description,
  nameOf,
  type Operation,
  ontologyOf,
  type Warn,
  wordsOfOperation,
} from "./description.js";
import { effectOf } from "./effect.js";
import { declaredParameters, parameterArguments } from "./parameters.js";
import { securityOf } from "./security.js";
import { upgradeBody } from "./swagger.js";
import { targetOf } from "./target.js";

export interface RowOptions {
  provider: string;
  /** Replaces the description's server address, base path included. */
  baseUrl?: string;
  auth?: string;
  tier?: Tier;
  ontology?: string;
}

interface Context {
  description: Description;
  schemas: SchemaReader;
  responses: VariantReader;
  options: RowOptions;
}

/** One operation's row, and what its vault names must hold. Throws the reason when there can be no row. */
export function rowOf(
  context: Context,
  operation: Operation,
  key: string,
  warn: Warn,
): { row: RowDraft; holds: Record<string, string> } {
  const { description, schemas, options } = context;
  const { method, path, definition } = operation;
  const target = targetOf(description, operation, options.baseUrl, warn);
  const expectsBody = method !== "GET" && method !== "HEAD";
  const declared = declaredParameters(operation, description.refs).map((parameter) =>
    // A form that is sent by GET is a query.
    parameter.in === "formData" && !expectsBody ? { ...parameter, in: "query" } : parameter,
  );
  const { auth, holds, parameters, unsent } = securityOf(
    description,
    operation,
    declared,
    prefixOf(options.provider),
    options.auth,
  );
  for (const scheme of unsent)
    warn(`${scheme}, so calls are sent without it. To send a credential, give the import an auth.`);
  const body = requestBodyOf(context, operation, parameters, expectsBody, warn);
  const list = nameArguments([
    ...parameterArguments(path, parameters, description.refs, schemas, warn),
    ...(body?.arguments ?? []),
  ]).sort((first, second) => rankOf(first) - rankOf(second));
  const success = successOf(description, operation);
  const responseHeaders = responseHeadersOf(description, operation);
  const schema = inputSchemaOf(list, body?.choice, {
    ...body?.keywords,
    ...(success.accept && { "x-headers": { accept: success.accept } }),
    ...(responseHeaders.length > 0 && { "x-response-headers": responseHeaders }),
  });
  const problems = checkPlacement(target, schema);
  if (problems.length > 0) throw new Error(problems.join(" "));
  const row: RowDraft = {
    key,
    type: "http",
    target,
    content: docBlockOf({ key, description, operation, list, success }),
    auth,
    input_schema: schema,
    output_schema: outputOfOperation(description, operation, success.accept, context.responses),
    ontology: options.ontology ?? ontologyOf(operation),
    provider: options.provider,
    tier: options.tier ?? (definition.deprecated === true ? "deep" : "standard"),
    effect: effectOf(operation, description.refs),
  };
  return { row, holds };
}

function requestBodyOf(
  { description: { root, refs }, schemas }: Context,
  { definition }: Operation,
  parameters: JsonObject[],
  expectsBody: boolean,
  warn: Warn,
): Body | undefined {
  const requestBody =
    upgradeBody(parameters, definition.consumes ?? root.consumes, warn) ??
    refs.object(definition.requestBody);
  if (expectsBody || requestBody.required === true) return bodyOf(requestBody, refs, schemas, warn);
  // Many servers refuse a GET with a body, so one is sent only when the caller gives it.
  const body = bodyOf({ ...requestBody, required: false }, refs, schemas, warn);
  return (
    body && { ...body, arguments: body.arguments.map((argument) => ({ ...argument, example: undefined })) }
  );
}

/** Required arguments first, then the rest of those in EX, so that EX has no empty pieces. */
function rankOf({ required, example, place }: NamedArgument): number {
  if (required) return 0;
  if (example !== undefined) return 1;
  return place === "header" || place === "cookie" ? 3 : 2;
}

interface Success {
  /** Such as `201`, or `2xx` when the description names none. */
  status: string;
  description: string;
  /** The Accept header. Some APIs answer in XML unless they are asked for JSON. */
  accept?: string;
}

function successOf({ root, refs, isSwagger }: Description, { definition }: Operation): Success {
  const responses = Object.entries(objectOr(refs.optional(definition.responses)))
    .filter(([status]) => status.startsWith("2"))
    .map(([status, response]): [string, JsonObject] => [status, objectOr(refs.optional(response))]);
  const offered = isSwagger
    ? stringsOf(definition.produces ?? root.produces)
    : responses.flatMap(([, { content }]) => Object.keys(objectOr(content)));
  const types = [...new Set(offered)].filter((type) => HEADER_VALUE.test(type));
  const [status = "2xx", response = {}] = responses[0] ?? [];
  return {
    status: plainText(status),
    description: plainText(refs.text(response.description)),
    accept:
      types.find((type) => type === "application/json") ??
      types.find((type) => bodyKindOf(type) === "json") ??
      (types.join(", ") || undefined),
  };
}

/** The headers that any of an operation's responses declares. OpenAPI says to ignore Content-Type there. */
function responseHeadersOf({ refs }: Description, { definition }: Operation): string[] {
  const names = Object.values(objectOr(refs.optional(definition.responses)))
    .flatMap((response) => Object.keys(objectOr(refs.optional(objectOr(refs.optional(response)).headers))))
    .map((name) => name.toLowerCase());
  return [...new Set(names)].filter(
    (name) => HEADER_NAME.test(name) && !/^(?:content-type$|set-cookie)/.test(name),
  );
}

interface DocBlockSource {
  key: string;
  description: Description;
  operation: Operation;
  list: NamedArgument[];
  success: Success;
}

function docBlockOf(source: DocBlockSource): string {
  const { key, list, success } = source;
  return writeDocBlock({
    key,
    ...purposeOf(source),
    list: list.map((argument) => ({
      ...argument,
      prose: descriptionOf(argument),
      type: fileType(argument.schema),
    })),
    tests: `status ${success.status}${success.description ? `: ${asSentence(shorten(sentencesOf(success.description)[0] ?? "", 100))}` : "."}`,
  });
}

function purposeOf({ description: { refs, title }, operation }: DocBlockSource): {
  what: string;
  when: string;
} {
  const { definition, pathItem } = operation;
  const sentencesIn = (node: Json | undefined): string[] =>
    sentencesOf(plainText(refs.text(node))).map(asSentence);
  const summary = sentencesIn(definition.summary);
  const details = sentencesIn(definition.description);
  const words = wordsOfOperation(operation);
  const opening =
    [summary, details, sentencesIn(pathItem.summary)].find((sentences) => sentences.length > 0) ?? [];
  // A notice may come first, so a sentence that starts with the operation's own verb is the better choice.
  const what =
    opening.slice(0, 5).find((sentence) => sentence.toLowerCase().startsWith(words[0] ?? "")) ??
    opening[0] ??
    words.join(" ").replace(/^./, (letter) => letter.toUpperCase());
  const more = [...new Set([...summary, ...details])].filter((sentence) => sentence !== what);
  const when = [
    definition.deprecated === true ? "Deprecated." : "",
    asSentence(shorten(more.join(" "), 240)),
    `Calls ${plainText(nameOf(operation))}${title && ` (${shorten(title, 60)})`}.`,
  ];
  return { what, when: when.filter(Boolean).join(" ") };
}

function fileType(schema: Schema): string | undefined {
  if (schema === FILE || schema.anyOf?.[0] === FILE) return "text or {mime_type, base64}";
  return schema.items === FILE ? "array of text or {mime_type, base64}" : undefined;
}
