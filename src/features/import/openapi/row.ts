import type { JsonObject } from "../../../kernel/json.js";
import type { RowDraft, Tier } from "../../../kernel/row.js";
import { checkPlacement } from "../../../kernel/syntax/placement.js";
import { prefixOf } from "../keys.js";
import type { SchemaReader } from "../schema/read.js";
import { type NamedArgument, nameArguments } from "./argument.js";
import { type Body, bodyOf } from "./body.js";
import type { Description, Operation, Warn } from "./description.js";
import { docBlockOf } from "./doc-block.js";
import { effectOf } from "./effect.js";
import { inputSchemaOf } from "./input-schema.js";
import { ontologyOf } from "./ontology.js";
import { declaredParameters, parameterArguments } from "./parameters.js";
import { responseHeadersOf, successOf } from "./responses.js";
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

export interface Context {
  description: Description;
  schemas: SchemaReader;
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
    warn(`${scheme}, so calls are sent without it. To send a credential, give --auth.`);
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
