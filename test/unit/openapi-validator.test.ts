import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { describeApi, jsonBody } from "../support/openapi.js";
import { RequestValidator } from "../support/openapi-validator.js";
import { temporaryFolder } from "../support/storage.js";

const DESCRIPTION = describeApi(
  {
    "/things/{id}": {
      post: {
        parameters: [
          { in: "path", name: "id", schema: { type: "integer" } },
          { in: "query", name: "q", required: true, schema: { type: "string" } },
        ],
        requestBody: jsonBody({ $ref: "#/components/schemas/Thing" }),
      },
    },
  },
  {
    security: [{ key: [] }],
    components: {
      schemas: { Thing: { required: ["name"] } },
      securitySchemes: { key: { type: "http", scheme: "bearer" } },
    },
  },
);
const headers = { "content-type": "application/json", authorization: "Bearer k" };

test.each([
  [{}, []],
  [{ url: "/things/a?q=a" }, ["id must be integer"]],
  [{ url: "/things/1" }, ["missing query parameter q"]],
  [{ url: "/other" }, undefined],
  [{ body: Buffer.from("{}") }, ["body must have required property 'name'"]],
  [{ headers: {} }, ["missing credential", "missing body"]],
])("the judge of real requests, given change %#", async (change, problems) => {
  const file = join(temporaryFolder(), "api.json");
  writeFileSync(file, JSON.stringify(DESCRIPTION));
  const sent = { method: "POST", url: "/things/1?q=a", headers, body: Buffer.from('{"name":1}'), ...change };
  expect((await new RequestValidator(pathToFileURL(file)).judge(sent)).get("POST /things/{id}")).toEqual(
    problems,
  );
});
