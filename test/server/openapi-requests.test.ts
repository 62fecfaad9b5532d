import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { serverAndCli } from "../support/cli.js";
import { describeApi, jsonBody } from "../support/openapi.js";
import { startServer } from "../support/server.js";
import { onWorkerd, temporaryFolder } from "../support/storage.js";
import { storedText } from "../support/stored-text.js";
import { startUpstream } from "../support/upstream.js";

const FORM = "application/x-www-form-urlencoded";
const TEXT = { type: "string" };
const SEARCH = { type: "object", properties: { q: TEXT }, required: ["q"] };

async function imported(paths: object, more: object = {}) {
  const [server, upstream] = await Promise.all([startServer(), startUpstream()]);
  const text = JSON.stringify(describeApi(paths, { openapi: "3.2.0", ...more }));
  const report = await server.result("DIR_IMPORT_OPENAPI", {
    provider: "shop",
    text,
    base_url: upstream.url,
  });
  const sent = async (name: string, args: object = {}) => {
    await server.result(`SHOP_${name}`, args);
    return upstream.requests.at(-1);
  };
  return { server, report, sent };
}

test("other methods, and a GET with a body, are sent", async () => {
  const requestBody = jsonBody(SEARCH);
  const { report, sent } = await imported({
    "/a": {
      get: { requestBody },
      query: { requestBody },
      additionalOperations: { COPY: {}, "M-SEARCH": {}, CONNECT: {} },
    },
    "/b": { get: { requestBody: { content: requestBody.content } } },
  });
  expect(report.skipped).toEqual([{ key: "CONNECT /a", reason: expect.stringContaining("cannot send") }]);
  expect(await sent("COPY_A")).toMatchObject({ method: "COPY" });
  expect(await sent("QUERY_A", { q: "x" })).toMatchObject({ method: "QUERY", body: '{"q":"x"}' });
  // A Worker refuses these, as test/cloudflare/reach.test.ts shows.
  if (onWorkerd) return;
  expect(await sent("M_SEARCH_A")).toMatchObject({ method: "M-SEARCH" });
  expect(await sent("GET_A", { q: "x" })).toMatchObject({ method: "GET", body: '{"q":"x"}' });
  expect(await sent("GET_B", { q: "x" })).toMatchObject({ method: "GET", body: '{"q":"x"}' });
  expect(await sent("GET_B")).toMatchObject({ body: "" });
});

test("what the caller has escaped is not escaped again, and cannot leave its place", async () => {
  const parameters = [
    { in: "cookie", name: "c", style: "cookie", schema: TEXT },
    { in: "cookie", name: "o", style: "cookie", schema: { type: "object" } },
    { in: "query", name: "r", allowReserved: true, schema: TEXT },
    { in: "path", name: "p", allowReserved: true, schema: TEXT },
  ];
  const { server, sent } = await imported({ "/{p}": { get: { operationId: "it", parameters } } });
  expect(
    await sent("IT", { p: "a/b%2Fc:d?", r: "a%20b/c&d#e 5%", c: "a%20b", o: { x: 1, y: 2 } }),
  ).toMatchObject({
    url: "/a/b%2Fc:d%3F?r=a%20b/c%26d%23e%205%25",
    headers: { cookie: "c=a%20b; x=1; y=2" },
  });
  for (const args of [{ p: "a", c: "1; admin=1" }, { p: "a/%2E%2e/b" }])
    expect(await server.dispatch({ key: "SHOP_IT", args })).toMatchObject({
      error: "bad_arguments",
      ran: false,
    });
});

test("a whole query, and a sequence of items, are written in their media types", async () => {
  const whole = (content: object) => ({ get: { parameters: [{ in: "querystring", name: "all", content }] } });
  const sequence = (type: string) => ({
    post: { requestBody: { content: { [type]: { itemSchema: SEARCH } } } },
  });
  const { sent } = await imported({
    "/form": whole({ [FORM]: { schema: { type: "object" }, encoding: { ids: { explode: false } } } }),
    "/json": whole({ "application/json": { schema: SEARCH } }),
    "/lines": sequence("application/jsonl"),
    "/seq": sequence("application/json-seq"),
  });
  expect((await sent("GET_FORM", { all: { q: "a&b", ids: [1, 2], t: [3, 4] } })).url).toBe(
    "/form?q=a%26b&ids=1,2&t=3&t=4",
  );
  expect((await sent("GET_JSON", { all: { q: "x" } })).url).toBe("/json?%7B%22q%22%3A%22x%22%7D");
  expect((await sent("POST_LINES", { body: [{ q: "a" }, { q: "b" }] })).body).toBe('{"q":"a"}\n{"q":"b"}\n');
  expect((await sent("POST_LINES", { body: '{"q":"a"}\n' })).body).toBe('{"q":"a"}\n');
  expect((await sent("POST_SEQ", { body: [{ q: "a" }] })).body).toBe('\x1e{"q":"a"}\n');
});

test("a Swagger list keeps its delimiter in a path and a header", async () => {
  const list = { type: "array", items: TEXT };
  const parameters = [
    { ...list, in: "path", name: "p", collectionFormat: "ssv" },
    { ...list, in: "header", name: "h", collectionFormat: "pipes" },
  ];
  const { sent } = await imported(
    { "/{p}": { get: { operationId: "it", parameters } } },
    { openapi: undefined, swagger: "2.0" },
  );
  expect(await sent("IT", { p: ["a", "b"], h: ["c", "d"] })).toMatchObject({
    url: "/a%20b",
    headers: { h: "c|d" },
  });
});

test("a media type that a response shares with a request keeps its schema, under $self too", async () => {
  const content = { "application/json": { $ref: "#/components/mediaTypes/Search" } };
  const { sent } = await imported(
    { "/a": { get: { responses: { 200: { content } } }, post: { requestBody: { content } } } },
    {
      $self: "urn:example:shop",
      components: {
        mediaTypes: { Search: { schema: { $ref: "urn:example:shop#/components/schemas/Search" } } },
        schemas: { Search: SEARCH },
      },
    },
  );
  expect((await sent("POST_A", { q: "x" })).body).toBe('{"q":"x"}');
});

test("the command warns of security that cannot be sent, and of all that it leaves out", async () => {
  const [{ server, grammar }, upstream] = await Promise.all([serverAndCli(), startUpstream()]);
  const folder = temporaryFolder();
  const requestBody = jsonBody({ $ref: `${upstream.url}/published/search.json` });
  const description = describeApi(
    {
      "/a": { post: { security: [{ nowhere: [] }], requestBody }, copy: {} },
      "/b": { get: { security: [{ cert: [], key: [] }], parameters: [{ in: "path", name: "stray" }] } },
    },
    {
      openapi: "3.2.0",
      $self: `${upstream.url}/published/openapi.json`,
      webhooks: { paid: { post: {} } },
      components: {
        securitySchemes: {
          cert: { type: "mutualTLS" },
          key: { type: "apiKey", in: "header", name: "X-Key" },
        },
      },
    },
  );
  writeFileSync(join(folder, "api.json"), JSON.stringify(description));
  writeFileSync(join(folder, "search.json"), JSON.stringify(SEARCH));
  const { stdout } = await grammar([
    "import",
    "openapi",
    join(folder, "api.json"),
    "--provider",
    "shop",
    "--base-url",
    upstream.url,
  ]);
  for (const told of [
    /POST \/a: .*nowhere.* is not defined/,
    /GET \/b: .*mutualTLS/,
    /GET \/b: .*stray/,
    /copy \/a: /,
    /paid: A webhook/,
  ])
    expect(stdout).toMatch(told);
  expect((await server.get("/api/directory/SHOP_GET_B")).auth).toBe('headers:{"X-Key":"$SHOP_API_KEY"}');
  await server.result("SHOP_POST_A", { q: "x" });
  expect(upstream.requests).toMatchObject([{ url: "/a", body: '{"q":"x"}' }]);
});

test("a key in a description's address is not stored, whether or not the import succeeds", async () => {
  const text = JSON.stringify(describeApi({ "/a": { get: {} } }));
  const bodies = { "/plain": text, "/fenced": `\`\`\`json\n${text}\n\`\`\`` };
  const upstream = await startUpstream(({ url }, response) => {
    const body = bodies[url.split("?")[0]];
    return response.writeHead(body ? 200 : 404).end(body);
  });
  const server = await startServer();
  const importFrom = (path: string) =>
    server.dispatch({
      key: "DIR_IMPORT_OPENAPI",
      args: { provider: "shop", url: `${upstream.url}${path}?api_key=hush-4711` },
    });
  expect((await importFrom("/plain")).result.added).toEqual(["SHOP_GET_A"]);
  expect((await importFrom("/fenced")).message).toContain("code fence");
  expect((await importFrom("/gone")).message).toContain("404");
  expect(await storedText(server.storage)).not.toContain("hush-4711");
});
