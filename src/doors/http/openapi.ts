import { z } from "zod";
import type { JsonObject } from "../../kernel/json.js";
import { inputSchemaOf } from "../../kernel/rows/shipped.js";
import { dispatchRequest } from "./dispatch-routes.js";
import type { RestRoute } from "./rest.js";

const json = (schema: object): object => ({ "application/json": { schema } });
const reference = (name: string): object => ({ $ref: `#/components/schemas/${name}` });
const text = { type: "string" };

const COMPONENTS = {
  securitySchemes: {
    ownerKey: { type: "apiKey", in: "header", name: "x-terminal-key" },
    token: { type: "http", scheme: "bearer" },
  },
  schemas: {
    Success: {
      type: "object",
      required: ["ok"],
      properties: { ok: { const: true }, receipt: text },
      additionalProperties: true,
    },
    Failure: {
      type: "object",
      required: ["ok", "ran", "error", "message", "fix"],
      properties: {
        ok: { const: false },
        ran: { type: "boolean" },
        error: text,
        message: text,
        fix: text,
        receipt: text,
      },
      additionalProperties: true,
    },
  },
};

const responses = (description: string): object => ({
  200: { description, content: json(reference("Success")) },
  default: { description: "A failure, with the next step in fix.", content: json(reference("Failure")) },
});

/** The HTTP API as OpenAPI 3.1, from the same declarations that make its routes. */
export function describeApi(routes: RestRoute[], baseUrl: string, version: string): object {
  const { $schema: _dialect, ...requestSchema } = z.toJSONSchema(dispatchRequest, { unrepresentable: "any" });
  const paths: Record<string, object> = {
    "/api/dispatch": {
      post: {
        operationId: "dispatch",
        summary: "Call any row, or run the tags in a text.",
        requestBody: {
          required: true,
          content: { "application/json": { schema: requestSchema, example: { key: "ECHO", body: "hello" } } },
        },
        responses: responses("The call's result and receipt, or the runs of a text's tags."),
      },
    },
  };
  for (const route of routes) {
    const path = route.path.replace(/:(\w+)(?:\{[^}]*\})?/g, "{$1}");
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operationOf(route, path) };
  }
  return {
    openapi: "3.1.0",
    info: { title: "build-grammar", version },
    servers: [{ url: baseUrl }],
    security: [{ ownerKey: [] }, { token: [] }],
    paths,
    components: COMPONENTS,
  };
}

function operationOf({ method, path: declaredPath, declared }: RestRoute, path: string): object {
  const { properties, required = [] } = inputSchemaOf(declared);
  const inPath = (name: string): boolean => path.includes(`{${name}}`);
  const inBody = (name: string): boolean => !inPath(name) && method !== "GET" && method !== "DELETE";
  const entries = Object.entries<JsonObject>(properties);
  const fields = entries.filter(([name]) => inBody(name));
  const body = { type: "object", properties: Object.fromEntries(fields), required: required.filter(inBody) };
  const position = declared.routes?.indexOf(`${method} ${declaredPath}`) ?? 0;
  return {
    operationId: position === 0 ? declared.key : `${declared.key}_${position + 1}`,
    summary: declared.what,
    description: `Use it when ${declared.whenToUse}`,
    tags: [declared.ontology],
    ...(declared.access === "anyone" && { security: [] }),
    parameters: entries
      .filter(([name]) => !inBody(name))
      .map(([name, { description, ...schema }]) => ({
        name,
        in: inPath(name) ? "path" : "query",
        required: inPath(name) || required.includes(name),
        description,
        schema,
      })),
    ...(fields.length > 0 && { requestBody: { required: body.required.length > 0, content: json(body) } }),
    responses: responses(`The result's fields: ${declared.tests[0]}`),
  };
}
