import { expect, test } from "vitest";
import { describeApi } from "../support/openapi.js";
import { startServer } from "../support/server.js";
import { startUpstream } from "../support/upstream.js";

const NEXT = '</items?page=2>; rel="next"';
const ANSWERS = {
  "/items": [200, { link: NEXT, "x-total": "7", "x-other": "1", "set-cookie": "sid=1" }, "[1]"],
  "/made": [201, { location: "/items/9" }],
  "/busy": [429, { "retry-after": "3", "x-total": "0" }],
  "/cached": [304, { etag: '"abc"' }],
  "/outcome": [303, { location: "/items" }],
  "/old": [307, { location: "/v2/items" }],
  "/v2/items": [
    201,
    { link: '<?page=2>; rel="next"; title="<b>", <https://a.example>', location: "items/9" },
  ],
  "/moved": [301, { location: "/items" }],
  "/items/": [302, { location: "/items" }],
};

async function start() {
  const upstream = await startUpstream(({ url }, response) => {
    const [status, headers, body] = ANSWERS[url.split("?")[0]];
    return response.writeHead(status, headers).end(body);
  });
  const server = await startServer({ allowPrivate: true });
  const call = async (method: string, path: string) => {
    const key = `${method}${path.replaceAll("/", "_").toUpperCase()}X`;
    await server.putRow({
      key,
      type: "http",
      target: `${method} ${upstream.url}${path}`,
      content: "# WHAT: Call.",
    });
    return server.dispatch({ key });
  };
  return { server, upstream, call };
}

test("the next page, what was made and when to retry reach the caller", async () => {
  const { server, upstream, call } = await start();
  const page = await call("GET", "/items");
  expect([page.result, page.headers]).toEqual([[1], { link: NEXT }]);
  expect(await call("POST", "/made")).toMatchObject({ result: "", headers: { location: "/items/9" } });
  expect(await call("GET", "/busy")).toMatchObject({ ok: false, headers: { "retry-after": "3" } });
  expect(await call("POST", "/outcome")).toMatchObject({ result: [1], headers: { location: "/items" } });
  expect((await server.dispatch({ key: "HTTP_FETCH", body: `${upstream.url}/items` })).headers).toEqual({
    link: NEXT,
  });
});

test("a 304, and a POST whose address has moved, are failures", async () => {
  const { upstream, call } = await start();
  expect(await call("GET", "/cached")).toMatchObject({
    error: "upstream_error",
    status: 304,
    headers: { etag: '"abc"' },
  });
  for (const path of ["/moved", "/items/"])
    expect(await call("POST", path)).toMatchObject({
      error: "upstream_error",
      headers: { location: "/items" },
    });
  expect(upstream.requests.map(({ url }) => url)).toEqual(["/cached", "/moved", "/items/"]);
});

test("the headers that a description declares arrive, but never a cookie", async () => {
  const { server, upstream } = await start();
  const headers = { "X-Total": { $ref: "unread.yaml" }, "Set-Cookie": {} };
  const get = { responses: { default: { $ref: "#/components/responses/Page" } } };
  const description = describeApi(
    { "/items": { get }, "/busy": { get } },
    { components: { responses: { Page: { headers } } } },
  );
  await server.result("DIR_IMPORT_OPENAPI", {
    provider: "shop",
    text: JSON.stringify(description),
    base_url: upstream.url,
  });
  expect((await server.dispatch({ key: "SHOP_GET_ITEMS" })).headers).toEqual({ link: NEXT, "x-total": "7" });
  expect((await server.dispatch({ key: "SHOP_GET_BUSY" })).headers).toEqual({
    "retry-after": "3",
    "x-total": "0",
  });
});

test("a browser's command loses its escapes and its cache's conditions, in bash and in cmd", async () => {
  const { server, upstream } = await start();
  const commands = [
    String.raw`curl '${upstream.url}/items?f\[a\]=1' -H 'if-none-match: W/"abc"' -H 'If-Modified-Since: Tue, 01 Sep 2026 00:00:00 GMT'`,
    String.raw`curl ^"${upstream.url}/items?f^\[a^\]=1^" -H ^"if-none-match: W/^\^"abc^\^"^"`,
  ];
  for (const command of commands) {
    const { warnings } = await server.result("DIR_IMPORT_CURL", { key: "LIST", command, overwrite: true });
    expect(warnings[0]).toContain("if-none-match");
    expect(await server.result("LIST", ["1"])).toEqual([1]);
    const { url, headers } = upstream.requests.at(-1);
    expect([url, Object.keys(headers).filter((name) => name.startsWith("if-"))]).toEqual([
      "/items?f[a]=1",
      [],
    ]);
  }
});

test("an upload to a folder is named after its file", async () => {
  const [server, upstream] = await Promise.all([startServer(), startUpstream()]);
  await server.result("DIR_IMPORT_CURL", {
    key: "SEND",
    command: `curl -T 'out/a b.txt' ${upstream.url}/files/`,
  });
  await server.result("SEND", ["text"]);
  expect(upstream.requests).toMatchObject([{ method: "PUT", url: "/files/a%20b.txt", body: "text" }]);
});

test("a row with two bodies sends neither", async () => {
  const [server, upstream] = await Promise.all([startServer(), startUpstream()]);
  await server.putRow({
    key: "SAVE",
    type: "http",
    target: `POST ${upstream.url}/items`,
    content: '# WHAT: Save.\n\n{"kind": "note"}',
    input_schema: { type: "object", properties: { text: { type: "string", "x-in": "field" } } },
  });
  expect(await server.dispatch({ key: "SAVE", args: { text: "a" } })).toMatchObject({
    error: "invalid_row",
    ran: false,
  });
  expect(upstream.requests).toEqual([]);
});

test("a relative address that comes after a redirect leads where the upstream meant", async () => {
  const { upstream, call } = await start();
  expect((await call("POST", "/old")).headers).toEqual({
    link: `<${upstream.url}/v2/items?page=2>; rel="next"; title="<b>", <https://a.example>`,
    location: `${upstream.url}/v2/items/9`,
  });
});

test("writing a row warns of each argument that it never sends", async () => {
  const { server, upstream } = await start();
  const { warnings } = await server.result("DIR_PUT", {
    key: "LIST",
    type: "http",
    target: `GET ${upstream.url}/items?q=$1`,
    auth: 'headers:{"X-Team":"$3"}',
    content: "# WHAT: List.\n# ARGS: $1 = query - words. $2 = limit - how many. $3 = team - whose.",
  });
  expect(warnings.filter((warning) => warning.includes("never sent"))).toEqual([
    "The argument limit is never sent. Write $2 in the target or the body, or remove it.",
  ]);
});
