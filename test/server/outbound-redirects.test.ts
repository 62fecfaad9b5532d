import { expect, test } from "vitest";
import { block, startServer } from "../support/server.js";
import { startUpstream } from "../support/upstream.js";

const SECRET = "sk-test-4f9a8b7c6d5e";

const redirectTo = (location, status = 302) =>
  startUpstream((_request, response) => response.writeHead(status, { location }).end());

/** Calls a row whose secret may go to the given hosts. */
async function callWithSecret(target, auth, hosts, template = "") {
  const server = await startServer();
  await server.setSecret("API_KEY", SECRET, hosts);
  await server.putRow({ key: "CALL", type: "http", target, auth, content: block({}, template) });
  return server.dispatch({ key: "CALL" });
}

test.each(["bearer:API_KEY", "basic:API_KEY", 'headers:{"X-Key":"$API_KEY"}'])(
  "a secret in %s follows a redirect only to its own hosts",
  async (auth) => {
    const second = await startUpstream();
    const first = await redirectTo(`http://localhost:${second.port}/`);
    for (const hosts of [["127.0.0.1"], ["127.0.0.1", "localhost"]]) {
      expect(await callWithSecret(`GET ${first.url}/`, auth, hosts)).toMatchObject({ ok: true });
    }
    const credentials = ({ requests }) =>
      requests.map(({ headers }) => headers.authorization ?? headers["x-key"]);
    const [sent] = credentials(first);
    expect(sent).toEqual(expect.any(String));
    expect(credentials(second)).toEqual([undefined, sent]);
  },
);

test("a redirect that would carry a secret elsewhere in its URL or body is not followed", async () => {
  const second = await startUpstream();
  const inUrl = await redirectTo(`http://localhost:${second.port}/?key=${SECRET}`);
  const inBody = await redirectTo(`http://localhost:${second.port}/`, 307);
  for (const answer of [
    await callWithSecret(`GET ${inUrl.url}/`, "query:key=API_KEY", ["127.0.0.1"]),
    await callWithSecret(`POST ${inBody.url}/`, undefined, ["127.0.0.1"], '{"key": "$API_KEY"}'),
  ]) {
    expect(answer).toMatchObject({ error: "upstream_error", ran: true });
    expect(answer.http.text).not.toContain(SECRET);
  }
  expect(second.requests).toEqual([]);
});

test.each([
  [303, { method: "GET", body: "" }],
  [307, { method: "POST", body: "hello" }],
])("a POST that is answered with %i goes on as %j", async (status, expected) => {
  const second = await startUpstream();
  const first = await redirectTo(second.url, status);
  const server = await startServer();
  await server.putRow({
    key: "CALL",
    type: "http",
    target: `POST ${first.url}/`,
    content: block({}, "hello"),
  });
  await server.result("CALL");
  expect(second.requests).toMatchObject([expected]);
});

test("a redirect loop ends", async () => {
  const upstream = await redirectTo("/again");
  const answer = await (await startServer({ allowPrivate: true })).dispatch({
    key: "HTTP_FETCH",
    body: upstream.url,
  });
  expect(answer).toMatchObject({ error: "upstream_error", ran: true });
  expect(upstream.requests).toHaveLength(6);
});

test("HTTP_FETCH refuses loopback however it is spelled", async () => {
  const upstream = await startUpstream();
  const server = await startServer();
  for (const host of ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"]) {
    expect(
      await server.dispatch({ key: "HTTP_FETCH", body: `http://${host}:${upstream.port}/` }),
      host,
    ).toMatchObject({
      error: "forbidden",
      ran: false,
      fix: expect.stringContaining("--allow-private"),
    });
  }
  expect(upstream.requests).toEqual([]);
});

test("HTTP_FETCH does not borrow the open connection of a row", async () => {
  const upstream = await startUpstream();
  const server = await startServer();
  await server.putRow({ key: "CALL", type: "http", target: `GET ${upstream.url}/`, content: block({}) });
  await server.result("CALL");
  expect(await server.dispatch({ key: "HTTP_FETCH", body: upstream.url })).toMatchObject({
    error: "forbidden",
  });
  expect(upstream.requests).toHaveLength(1);
});

test("HTTP_FETCH reaches an allowed range by name", async () => {
  const upstream = await startUpstream();
  const server = await startServer({ allowPrivate: ["127.0.0.0/8"] });
  expect(await server.result("HTTP_FETCH", `http://localhost:${upstream.port}/`)).toEqual({ done: true });
});

test("HTTP_FETCH checks every hop", async () => {
  const barred = await startUpstream();
  const second = await redirectTo(barred.url);
  const first = await redirectTo(second.url);
  const server = await startServer({ allowPrivate: [first, second].map(({ port }) => `127.0.0.1:${port}`) });
  expect(await server.dispatch({ key: "HTTP_FETCH", body: first.url })).toMatchObject({
    error: "forbidden",
    ran: true,
  });
  expect([first, second, barred].map(({ requests }) => requests.length)).toEqual([1, 1, 0]);
});
