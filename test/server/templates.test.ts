import { expect, test } from "vitest";
import { block, startServer } from "../support/server.js";
import { startUpstream } from "../support/upstream.js";

const AWKWARD = 'a/b?c&d=e "q" \\ $2 $TOKEN\n😀';

async function setUp() {
  const [server, upstream] = [await startServer(), await startUpstream()];
  let count = 0;
  /** Makes a row, calls it, and gives the request that arrived or the failure. */
  const send = async (target, args, template, call, fields) => {
    const key = `ROW_${count++}`;
    await server.putRow({
      key,
      type: "http",
      target: target.replace(" ", ` ${upstream.url}`),
      content: block({ ARGS: args }, template),
      ...fields,
    });
    const answer = await server.dispatch({ key, ...call });
    return answer.ok && answer.ran ? upstream.requests.at(-1) : answer;
  };
  return { server, upstream, send };
}

test("a value is escaped for the place that it lands in, and never expanded again", async () => {
  const { send } = await setUp();
  const call = { args: [AWKWARD, "second"] };
  const args = "$1 = a. $2 = b";
  const encoded = encodeURIComponent(AWKWARD);
  expect((await send("GET /x/$1?q=$1&$$top=$2", args, "", call)).url).toBe(
    `/x/${encoded}?q=${encoded}&$top=second`,
  );
  const json = await send("POST /", args, '{"in": "<$1>", "whole": $1, "$2": [1, "$$1"]}', call);
  expect([json.headers["content-type"], JSON.parse(json.body)]).toEqual([
    "application/json",
    { in: `<${AWKWARD}>`, whole: AWKWARD, second: [1, "$1"] },
  ]);
  const form = await send("POST /", args, "form:a=$1&b=$2", call);
  expect([form.headers["content-type"], [...new URLSearchParams(form.body).values()]]).toEqual([
    "application/x-www-form-urlencoded",
    call.args,
  ]);
  expect((await send("POST /", args, "Dear $2: $1", call)).body).toBe(`Dear second: ${AWKWARD}`);
});

test("no argument can leave its path or add a header", async () => {
  const { send, upstream } = await setUp();
  for (const [target, args, value] of [
    ["GET /docs/$1/x", "$1 = id", ".."],
    ["GET /docs/$1/x", "$1 = id", "."],
    ["GET /docs/.$1/x", "$1 = id", "."],
    ["GET /docs/$1", "$1 = id", ""],
    ["GET /docs/$1", "$1 = id (path)", "a/../../b"],
  ]) {
    expect(await send(target, args, "", { args: [value] }), value).toMatchObject({
      error: "bad_arguments",
      argument: "id",
      ran: false,
    });
  }
  const header = { auth: 'headers:{"X-Name":"$1"}' };
  expect(await send("GET /", "$1 = id", "", { args: ["a\r\nX-Evil: 1"] }, header)).toMatchObject({
    error: "bad_arguments",
    argument: "id",
  });
  expect(upstream.requests).toEqual([]);
  expect((await send("GET /", "$1 = id", "", { args: ["plain"] }, header)).headers["x-name"]).toBe("plain");
  expect((await send("GET /$1", "$1 = file (path)", "", { args: ["//other.example/a b/%2e%2e"] })).url).toBe(
    "/other.example/a%20b/%252e%252e",
  );
});

test("values take their declared types, defaults apply, and what is left out is dropped", async () => {
  const { send } = await setUp();
  const args =
    "$1 = n (integer). $2 = on (boolean). $3 = tags (array, optional). $4 = size (number, default 1.5). $5 = note (optional)";
  const template = '{"n": $1, "on": $2, "tags": $3, "size": $4, "note": "$5"}';
  const full = await send("POST /?note=$5&n=$1", args, template, {
    body: '9007199254741001|true|["a\\|b"]|2|x|y',
  });
  expect([full.url, full.body]).toEqual([
    "/?note=x%7Cy&n=9007199254741001",
    '{"n":9007199254741001,"on":true,"tags":["a|b"],"size":2,"note":"x|y"}',
  ]);
  for (const call of [{ body: "7|false|||" }, { args: ["7", "no", null] }, { args: { on: false, n: 7 } }]) {
    const { url, body } = await send("POST /?note=$5&n=$1", args, template, call);
    expect([url, body]).toEqual(["/?n=7", '{"n":7,"on":false,"size":1.5}']);
  }
});

test("a missing, mistyped or unknown argument is named, with ARGS and EX, and nothing is sent", async () => {
  const { server, upstream } = await setUp();
  const labels = { ARGS: "$1 = name. $2 = count (integer)", EX: "[ROW]a|1[/ROW]" };
  await server.putRow({
    key: "ROW",
    type: "http",
    target: `POST ${upstream.url}/$1/$2`,
    content: block(labels),
  });
  for (const [call, argument] of [
    [{ body: "a" }, "count"],
    [{ body: "a|1.5" }, "count"],
    [{ args: { name: {}, count: 1 } }, "name"],
    [{ args: { name: "a", count: 1, constructor: 1 } }, "constructor"],
    [{ args: ["a", 1, 2] }, undefined],
  ]) {
    const answer = await server.dispatch({ key: "ROW", ...call });
    expect(answer).toMatchObject({ error: "bad_arguments", ran: false, args: labels.ARGS, ex: labels.EX });
    expect([answer.http.status, answer.argument]).toEqual([400, argument]);
  }
  expect(upstream.requests).toEqual([]);
});

test("a given schema is enforced whole, whatever clients are shown", async () => {
  const { send } = await setUp();
  const input_schema = {
    type: "object",
    properties: {
      sku: { type: "string", pattern: "^(a+)+$" },
      ean: { type: "integer", exclusiveMinimum: 2 },
      link: { type: "string", format: "uri" },
    },
    oneOf: [{ required: ["sku"] }, { required: ["ean"] }],
  };
  const call = (args) => send("POST /", "see the schema", '{"ean": $2}', { args }, { input_schema });
  for (const args of [
    {},
    { sku: "a", ean: 3 },
    { ean: 2 },
    { ean: 3, link: "not a link" },
    { sku: `${"a".repeat(200)}!` },
  ]) {
    expect((await call(args)).error, JSON.stringify(args)).toBe("bad_arguments");
  }
  expect((await call({ ean: 3 })).body).toBe('{"ean":3}');
});

test("shape shows the request with vault names, and sends nothing", async () => {
  const { send, upstream } = await setUp();
  const answer = await send(
    "POST /$1?k=$OTHER",
    "$1 = id",
    '{"id": "$1"}',
    { body: "a b", shape: true },
    { auth: "bearer:TOKEN" },
  );
  expect(answer).toMatchObject({
    ok: true,
    ran: false,
    result: {
      method: "POST",
      url: `${upstream.url}/a%20b?k=$OTHER`,
      headers: { authorization: "Bearer $TOKEN" },
      body: { id: "a b" },
    },
  });
  expect(upstream.requests).toEqual([]);
});

test("a fn row's template arranges the function's arguments", async () => {
  const { server } = await setUp();
  await server.putRow({
    key: "GREET",
    type: "fn",
    target: "echo",
    content: block({ ARGS: "$1 = first. $2 = last" }, '["Hello, $2 $1."]'),
  });
  expect(await server.result("greet", '$2"|B')).toBe('Hello, B $2".');
});

test("an upstream's refusal comes back with its status and body, and bytes stay bytes", async () => {
  const server = await startServer();
  const png = Buffer.from([0x89, 0x50, 0x00, 0xff]);
  const upstream = await startUpstream(({ url }, response) => {
    if (url === "/png") return response.setHeader("content-type", "image/png").end(png);
    if (url === "/latin")
      return response.setHeader("content-type", "text/plain; charset=iso-8859-1").end(Buffer.from([0xe9]));
    return response.writeHead(429, { "retry-after": "3" }).end('{"id":9007199254741001}');
  });
  await server.putRow({
    key: "GET",
    type: "http",
    target: `GET ${upstream.url}/$1`,
    content: block({ ARGS: "$1 = what" }),
  });
  expect(await server.result("GET", "png")).toEqual({
    mime_type: "image/png",
    base64: png.toString("base64"),
  });
  expect(await server.result("GET", "latin")).toBe("é");
  const refused = await server.dispatch({ key: "GET", body: "busy" });
  expect(refused).toMatchObject({
    error: "upstream_error",
    ran: true,
    status: 429,
    retry_after: "3",
    body: { id: 9007199254741001n },
  });
  expect(refused.http.status).toBe(502);
});
