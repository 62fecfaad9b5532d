import { describe, expect, test } from "vitest";
import { describeApi, firstRow, postRow } from "../support/openapi.js";

test.each([
  ["/auth.revoke", "auth_revoke", "Revokes a token.", "destructive"],
  ["/users/delete/{id}", undefined, "Allows you to delete a user", "destructive"],
  ["/users/{id}", "deleteUser", undefined, "destructive"],
  ["/views.publish", undefined, "Publishes a view", "write"],
  ["/user", "updateUser", "Update user", "write"],
  ["/jobs/{id}/run", undefined, "Run a job", "write"],
  ["/getUpdates", "getUpdates", "Updates a bot has not seen", "read"],
  ["/deleted", "listDeleted", "Deleted items", "read"],
  ["/posts", undefined, "Posts the user wrote", "read"],
  ["/run/{id}", "run", "Get a run", "read"],
  ["/run/{id}", "run", "Run details", "read"],
  ["/issues/open", "openIssues", "Open issues", "read"],
  ["/update-history", "updateHistory", "Update history", "read"],
  ["/delete", undefined, undefined, "destructive"],
  ["/report", "getReport", "Creates a report of sales", "read"],
])("GET %s (%s, %s) is %s", async (path, operationId, summary, effect) => {
  expect((await firstRow(describeApi({ [path]: { get: { operationId, summary } } }))).effect).toBe(effect);
});

test("YAML values that are meant as text keep their spelling, and numbers stay numbers", async () => {
  const row = await firstRow(`
openapi: 3.0.3
servers: [{url: "https://shop.example/v{v}", variables: {v: {default: 2.0}}}]
paths:
  /things:
    get:
      parameters:
        - {name: a, in: query, required: true, example: 1.10, schema: {type: string, enum: &all [1.0, 1.10, 007]}}
        - {name: b, in: query, schema: {type: number, enum: *all}}
        - {name: c, in: query, schema: {type: string, const: True}}
`);
  expect(row).toMatchObject({ target: "GET https://shop.example/v2.0/things", example: "1.10" });
  expect(row.schema.properties).toMatchObject({
    a: { enum: ["1.0", "1.10", "007"] },
    b: { enum: [1, 1.1, 7] },
    c: { enum: ["True"] },
  });
});

describe("slashes in a path argument", () => {
  const rowOf = (path, pattern?) => {
    const parameter = {
      name: "name",
      in: "path",
      description: "Which.",
      schema: { type: "string", pattern },
    };
    return firstRow(describeApi({ [path]: { get: { parameters: [parameter] } } }));
  };

  test.each([
    ["/g/{+name}", undefined],
    ["/g/{name+}", undefined],
    ["/g/{name}", "^projects/[^/]+/keys/[^/]+$"],
    ["/g/{name}", "^(a\\/\\w+|b[/]\\w+)$"],
  ])("stay for %s with the pattern %s", async (path, pattern) => {
    const row = await rowOf(path, pattern);
    expect(row.content).toContain("Which.");
    expect(row.send({ name: "a/b c" }).path).toBe("/v1/g/a/b%20c");
    expect(row.send({ name: row.example }).path).toBe(`/v1/g/${row.example}`);
    expect(() => row.send({ name: "a/../b" })).toThrow(/path segment/);
  });

  test.each([undefined, "^[^/]+$", "^[a-z/]+$", "^a(/b)?$", "^a/b$|^c$", "^(?!a/).+$", "^https://.+$"])(
    "are encoded with the pattern %s",
    async (pattern) => {
      expect((await rowOf("/g/{name}", pattern)).send({ name: "a/b" }).path).toBe("/v1/g/a%2Fb");
    },
  );
});

test.each([
  [{ example: "<pet>\n  <name>Rex</name>\n</pet>\n" }, "<pet><name>Rex</name></pet>"],
  [{ schema: { type: "string", example: "<a/>" } }, "<a/>"],
  [{}, "<request>example</request>"],
  [
    {
      example: { id: 7, name: "R&D", tags: ["x"] },
      schema: {
        xml: { name: "pet", prefix: "p", namespace: "urn:pets" },
        properties: {
          id: { type: "integer", xml: { attribute: true } },
          name: { type: "string" },
          tags: { type: "array", xml: { wrapped: true }, items: { type: "string", xml: { name: "tag" } } },
        },
      },
    },
    '<p:pet xmlns:p="urn:pets" id="7"><name>R&amp;D</name><tags><tag>x</tag></tags></p:pet>',
  ],
])("an XML body has XML for its example (%#)", async (media, example) => {
  const row = await postRow({ requestBody: { required: true, content: { "application/xml": media } } });
  expect(row.example).toBe(example);
  expect(row.content).toMatch(/^# ARGS: .*XML text/m);
});
