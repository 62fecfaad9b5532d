import {
  type ImportOptions,
  importOpenApi as importWithHost,
} from "../../src/features/import/commands/import-openapi.js";
import { type ConvertOptions, convertOpenApi } from "../../src/features/import/openapi/convert.js";
import { createSendRequest } from "../../src/hosts/node/outbound/outbound.js";
import { type JsonObject, stringifyJson } from "../../src/kernel/json.js";
import { schemaProblem } from "../../src/kernel/validation/schema-problem.js";
import { compileValidator } from "../../src/kernel/validation/validator.js";
import { placeArguments } from "../../src/runners/http/placement.js";
import type { RequestParts } from "../../src/runners/http/request.js";

export const describeApi = (paths: object, more: object = {}) => ({
  openapi: "3.0.3",
  info: { title: "Shop", version: "1" },
  servers: [{ url: "https://shop.example/v1" }],
  paths,
  ...more,
});

export const jsonBody = (schema: object, more: object = {}) => ({
  required: true,
  content: { "application/json": { schema, ...more } },
});

/** Converts the first of some files that exist only in memory. */
export function convertFiles(
  files: Record<string, object | string | Uint8Array>,
  options: Partial<ConvertOptions> = {},
) {
  const byUrl = new Map(
    Object.entries(files).map(([name, file]) => [new URL(name, "file:///api/").href, file]),
  );
  return convertOpenApi(new URL([...byUrl.keys()][0]), {
    provider: "shop",
    async read(url) {
      const file = byUrl.get(url.href);
      if (file === undefined) throw new Error("no such file");
      return file instanceof Uint8Array
        ? file
        : Buffer.from(typeof file === "string" ? file : stringifyJson(file));
    },
    ...options,
  });
}

export const convert = (description: object | string | Uint8Array, options: Partial<ConvertOptions> = {}) =>
  convertFiles({ "openapi.yaml": description }, options);

/** The first row of a description, with ways to see what it accepts and what it sends. */
export async function firstRow(description: object | string, options: Partial<ConvertOptions> = {}) {
  const [row] = (await convert(description, options)).rows;
  const schema = row.input_schema;
  if (!schema) throw new Error("The row has no schema.");
  const problem = await schemaProblem(schema);
  if (problem) throw new Error(problem);
  const validate = await compileValidator(schema);
  return {
    ...row,
    schema,
    example: /^# EX: \[\w+\](.*)\[\/\w+\]$/m.exec(row.content)?.[1],
    accepts: (args: JsonObject) => validate(args) === undefined,
    send(args: JsonObject): RequestParts {
      const [, method, origin, path] = /^(\w+) (\w+:\/\/[^/]+)([^?]*)/.exec(row.target) ?? [];
      const parts = { method, origin, path, query: [], headers: {} };
      placeArguments(parts, schema, args);
      return parts;
    },
  };
}

/** The row of `POST /things` with this definition. */
export const postRow = (operation: object, more: object = {}) =>
  firstRow(describeApi({ "/things": { post: operation } }, more));

export const formDataOf = ({ body, headers }: Pick<RequestParts, "body" | "headers">) =>
  new Response(body, { headers: { "content-type": headers["content-type"] } }).formData();

/** Reads and converts descriptions as `grammar import openapi` does, without storing their rows. */
export const importOpenApi = (locations: string[], options: ImportOptions) =>
  importWithHost(
    { cwd: process.cwd(), host: { createSendRequest: async (limits) => createSendRequest(limits) } },
    locations,
    options,
  );
