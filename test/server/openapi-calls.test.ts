import { expect, test } from "vitest";
import { convert, describeApi, formDataOf, jsonBody } from "../support/openapi.js";
import { secretFor, storeConversion } from "../support/openapi-directory.js";
import { startServer } from "../support/server.js";
import { startUpstream } from "../support/upstream.js";

/** A server with one imported operation, as the row SHOP_IT. */
async function imported(operation: object, { path = "/things", more = {}, answer = undefined } = {}) {
  const [server, upstream] = await Promise.all([startServer(), startUpstream(answer)]);
  const description = describeApi({ [path]: { post: { operationId: "it", ...operation } } }, more);
  await storeConversion(server, await convert(description, { baseUrl: upstream.url }));
  return {
    server,
    requests: upstream.requests,
    call: (given: object) => server.dispatch({ key: "SHOP_IT", ...given }),
  };
}

test("a recursive schema imports, lists and sends nested values", async () => {
  const ref = { $ref: "#/components/schemas/Dir" };
  const Dir = { type: "object", properties: { children: { type: "array", items: ref } } };
  const { server, call, requests } = await imported(
    { requestBody: jsonBody(ref) },
    { more: { components: { schemas: { Dir } } } },
  );
  expect(await server.get("/api/directory?provider=shop")).toMatchObject({ total: 1 });
  await call({ body: '[{"children":[{"children":[]}]}]' });
  expect(requests[0].body).toBe('{"children":[{"children":[{"children":[]}]}]}');
});

test("a body that is no object is sent whole", async () => {
  const { call, requests } = await imported({ requestBody: jsonBody({ type: "array" }) });
  await call({ body: "[5,6]" });
  expect(requests[0]).toMatchObject({ body: "[5,6]", headers: { "content-type": "application/json" } });
});

test("multipart bytes, a cookie and a cookie credential arrive together", async () => {
  const schema = { properties: { file: { type: "string", format: "binary" } } };
  const { call, requests } = await imported(
    {
      parameters: [{ in: "cookie", name: "lang" }],
      requestBody: { content: { "multipart/form-data": { schema } } },
      security: [{ session: [] }],
    },
    { more: { components: { securitySchemes: { session: { type: "apiKey", in: "cookie", name: "sid" } } } } },
  );
  await call({ args: { lang: "fr", file: { mime_type: "application/octet-stream", base64: "AP8=" } } });
  const [{ headers, bytes }] = requests;
  const file = (await formDataOf({ headers, body: bytes })).get("file") as File;
  expect([...new Uint8Array(await file.arrayBuffer())]).toEqual([0x00, 0xff]);
  expect(headers.cookie).toBe(`lang=fr; sid=${secretFor("SHOP_API_KEY")}`);
});

test("null is sent for a nullable enum, no default is sent, and an undeclared null comes back", async () => {
  const properties = {
    mode: { type: "string", enum: ["on"], nullable: true },
    size: { type: "integer", default: 3 },
  };
  const { call, requests } = await imported(
    { requestBody: jsonBody({ properties }) },
    { answer: () => ({ name: null }) },
  );
  expect((await call({ args: { mode: null } })).result).toEqual({ name: null });
  expect(requests[0].body).toBe('{"mode":null}');
});

test("a binary answer keeps its bytes", async () => {
  const answer = (_, response) =>
    response.setHeader("content-type", "image/png").end(Buffer.from([0x89, 0x50]));
  const { call, requests } = await imported(
    { responses: { 200: { content: { "image/png": {} } } } },
    { answer },
  );
  expect((await call({})).result).toEqual({ mime_type: "image/png", base64: "iVA=" });
  expect(requests[0].headers.accept).toBe("image/png");
});

test("a path value is encoded, and a dot segment is refused before anything is sent", async () => {
  const { call, requests } = await imported({}, { path: "/$Docs/{id}" });
  await call({ body: "a/b?c" });
  expect(await call({ body: ".." })).toMatchObject({ error: "bad_arguments", argument: "id", ran: false });
  expect(requests.map(({ url }) => url)).toEqual(["/$Docs/a%2Fb%3Fc"]);
});

test("long integers keep their digits both ways", async () => {
  const schema = { type: "integer", format: "int64" };
  const { call, requests } = await imported(
    {
      parameters: [{ in: "path", name: "id", schema }],
      requestBody: jsonBody({ properties: { parent: schema } }),
    },
    { path: "/things/{id}", answer: ({ body }, response) => response.end(body) },
  );
  expect((await call({ body: "9007199254741001|9007199254741003" })).result).toEqual({
    parent: 9007199254741003n,
  });
  expect(requests[0].url).toBe("/things/9007199254741001");
});

test("a root oneOf is enforced by the server", async () => {
  const schema = {
    properties: { sku: { type: "string" }, ean: { type: "string" } },
    oneOf: [{ required: ["sku"] }, { required: ["ean"] }],
  };
  const { call, requests } = await imported({ requestBody: jsonBody(schema) });
  for (const args of [{}, { sku: "1", ean: "2" }])
    expect(await call({ args })).toMatchObject({ error: "bad_arguments" });
  await call({ args: { ean: "2" } });
  expect(requests.map(({ body }) => body)).toEqual(['{"ean":"2"}']);
});
