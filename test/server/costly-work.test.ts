import { gzipSync } from "node:zlib";
import { expect, test, vi } from "vitest";
import { pin, post, putArticle, succeeded } from "../support/articles.js";
import { flowRow } from "../support/flows.js";
import { block, startServer } from "../support/server.js";
import { onWorkerd } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";

const SECRET = "made-up-Xk29q7Lw";
const numbers = (length) => Array.from({ length }, (_, index) => length - index);
const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 20 });
/** Its result is small, and it reads its input a hundred times. */
const COSTLY = `length([${Array(100).fill("sum(@)").join(",")}])`;

/** A server whose row FETCH calls this handler with a secret. */
async function serverWith(handler, labels = {}) {
  const [server, upstream] = await Promise.all([startServer(), startUpstream(handler)]);
  await server.setSecret("KEY", SECRET);
  const row = { key: "FETCH", type: "http", target: `GET ${upstream.url}/`, auth: "bearer:KEY" };
  await server.putRow({ ...row, content: block(labels) });
  return { server, upstream };
}

test("thirty nested sorts give their answer", async () => {
  const server = await startServer();
  const select = `${"sort(".repeat(30)}\`${JSON.stringify(numbers(400))}\`${")".repeat(30)}`;
  expect((await server.dispatch({ key: "ECHO", body: "hi", select })).result).toEqual(numbers(400).reverse());
});

test("a costly expression gives the same answer in a select, a receipt, a flow and a test", async () => {
  const TESTS = `a count.\n# expect ${COSTLY} == \`100\`\n# expect ${COSTLY} == \`7\``;
  const { server } = await serverWith(() => numbers(5000), { TESTS });
  const { result, receipt } = await server.dispatch({ key: "FETCH", select: COSTLY });
  expect(result).toBe(100);
  expect(await server.result("RECEIPT_READ", { receipt, select: COSTLY })).toBe(100);
  await server.putRow(flowRow("COUNT", `FETCH:\n> JSON: ${COSTLY}`));
  expect(await server.result("COUNT", "")).toBe(100);
  const { failures } = await server.request("POST", "/api/directory/FETCH/test", {});
  expect(failures).toEqual([expect.stringContaining("gave false")]);
});

test("an expression past its budget is refused, and the call's result is kept", async () => {
  const { server } = await serverWith(() => numbers(5000));
  const select = `[*].length(\`[${Array(200).fill(0)}]\`[*].[${Array(100).fill("@")}])`;
  const answer = await server.dispatch({ key: "FETCH", select });
  expect(answer).toMatchObject({ error: "too_large", rule: "too_complex", ran: true });
  expect(await server.result("RECEIPT_READ", { receipt: answer.receipt, select: "length(@)" })).toBe(5000);
});

test("a schema whose branches double is cut off, and a large honest value is still checked", async () => {
  const [server, upstream] = await Promise.all([startServer(), startUpstream()]);
  const next = (level) => ({ $ref: `#/$defs/d${level - 1}` });
  const $defs = Object.fromEntries(
    numbers(40).map((level) => [`d${level}`, { allOf: [next(level), next(level)] }]),
  );
  const properties = {
    deep: next(41),
    list: { type: "array", uniqueItems: true, items: { type: "string", pattern: "^n\\d+$" } },
  };
  await server.putRow({
    key: "SEND",
    type: "http",
    target: `POST ${upstream.url}/`,
    content: block({}, '{"deep": $1, "list": $2}'),
    input_schema: { type: "object", properties, $defs: { ...$defs, d0: { type: "integer" } } },
  });
  const send = (args) => server.dispatch({ key: "SEND", args });
  expect(await send({ deep: 1 })).toMatchObject({ error: "too_large", rule: "too_complex", ran: false });
  const list = numbers(20_000).map((number) => `n${number}`);
  expect((await send({ list: [...list, "n7"] })).message).toContain("duplicate");
  expect((await send({ list: [...list, "x"] })).message).toContain("at /20000 must match pattern");
  expect(upstream.requests).toHaveLength(0);
  succeeded(await send({ list }));
});

test.each([200, 500])(
  "a large answer with the status %i is redacted, and keeps its long integers",
  async (status) => {
    const padding = JSON.stringify(numbers(60_000));
    const { server } = await serverWith((_request, response) =>
      response
        .writeHead(status, { "content-type": "application/json" })
        .end(`{"id":9007199254740993,"padding":${padding},"echo":"${btoa(SECRET)}"}`),
    );
    const answer = await server.dispatch({ key: "FETCH" });
    const { id, echo, padding: kept } = answer.result ?? answer.body;
    expect([id, kept.length]).toEqual([9007199254740993n, 60_000]);
    expect(echo).toContain("[secret:KEY]");
  },
);

test("a gzip of ten million empty objects is refused", async () => {
  const bomb = gzipSync(`[${"{},".repeat(9_999_999)}{}]`, { level: 1 });
  const { server } = await serverWith((_request, response) =>
    response.writeHead(200, { "content-type": "application/json", "content-encoding": "gzip" }).end(bomb),
  );
  expect(await server.dispatch({ key: "FETCH" })).toMatchObject({
    error: "too_large",
    ran: true,
    ...(onWorkerd ? { limit: "upstream_bytes" } : { maximum: 2_000_000 }),
  });
});

test("an upstream's JSON is held to named limits, which the owner can raise", async () => {
  const wide = Object.fromEntries(numbers(100_001).map((number) => [`k${number}`, 1]));
  const { server } = await serverWith(() => wide);
  expect(await server.dispatch({ key: "FETCH" })).toMatchObject({ limit: "json_members", ran: true });
  await server.close();
  const raised = await startServer({ ...server.storage, limits: { json_members: 200_000 } });
  expect(await raised.dispatch({ key: "FETCH", select: "k7" })).toMatchObject({ result: 1 });
});

test("a token's values are counted before they are parsed, in a body or inside a text", async () => {
  const server = await startServer({ limits: { request_values: 50 } });
  const input_schema = { type: "object", properties: { list: { type: "array" } } };
  await server.putRow({ key: "LIST", type: "fn", target: "echo", content: block({}, '["x"]'), input_schema });
  const token = await mint(server, "act");
  for (const call of [{ args: [numbers(60)] }, { body: JSON.stringify(numbers(60)) }]) {
    expect(await token.dispatch({ key: "LIST", ...call })).toMatchObject({ limit: "request_values" });
    succeeded(await server.dispatch({ key: "LIST", ...call }));
  }
  succeeded(await token.dispatch({ key: "LIST", args: [numbers(40)] }));
});

test("a tag is found at the end of a long text", async () => {
  const server = await startServer();
  const { runs } = await server.dispatch({ emit: `${"`a` ".repeat(14_000)}[ECHO]hi[/ECHO]` });
  expect(runs).toMatchObject([{ ok: true, result: "hi" }]);
});

test("the tags of an emit stop when its caller leaves", async () => {
  const leaving = new AbortController();
  const { server, upstream } = await serverWith(async () => {
    leaving.abort();
    await server.get("/healthz");
    return {};
  });
  const { headers } = await mint(server, "act");
  const body = JSON.stringify({ emit: "[FETCH][/FETCH]".repeat(50) });
  await expect(
    fetch(`${server.url}/api/dispatch`, { method: "POST", headers, body, signal: leaving.signal }),
  ).rejects.toThrow();
  await eventually(async () => expect((await server.result("RECEIPT_LIST", { key: "FETCH" })).total).toBe(1));
  for (let calls = 0; calls < 10; calls++) await server.result("ECHO", "meanwhile");
  expect(upstream.requests).toHaveLength(1);
});

test("the owner's edit passes thirty costly suggestions, which stop when their sender leaves", async () => {
  const server = await startServer({ limits: { keyless_writes_per_minute: 100 } });
  const { blocks } = await putArticle(server, "guide", "First.\n\nSecond.\n");
  const leaving = new AbortController();
  let answered = 0;
  const suggestions = numbers(30).map(async (number) => {
    const payload = { content: `${"- ".repeat(4900)}${number}` };
    const body = JSON.stringify({ ...pin(blocks[0]), article_slug: "guide", kind: "edit", payload });
    const sent = await fetch(`${server.url}/api/blocks/suggest`, {
      method: "POST",
      body,
      signal: leaving.signal,
    });
    answered++;
    return sent.text();
  });
  expect(await Promise.race(suggestions)).toMatch(/prp_|too_|"rule"/);
  succeeded(await post(server, "edit", { ...pin(blocks[1]), content: "Changed." }));
  expect(answered).toBeLessThan(10);
  leaving.abort();
  await Promise.allSettled(suggestions);
  // From the same address, this would otherwise wait for all of them.
  succeeded(
    await post(server.keyless, "suggest", {
      ...pin(blocks[0]),
      article_slug: "guide",
      kind: "edit",
      payload: { content: "Short." },
    }),
  );
  expect((await server.get("/api/blocks/proposals")).total).toBeLessThan(10);
});

test("a block with very many comments fills only its share of the inbox", async () => {
  const server = await startServer();
  const { blocks } = await putArticle(server, "guide", "First.\n\nSecond.\n");
  const comment = async ({ block_id }, body) => succeeded(await post(server, "comment", { block_id, body }));
  await Promise.all(numbers(100).map((number) => comment(blocks[0], `${number} ${"x".repeat(9900)}`)));
  for (const body of ["one", "two", "three"]) await comment(blocks[1], body);
  const inbox = await server.get("/api/blocks/inbox");
  const [crowded, quiet] = inbox.blocks;
  expect(inbox.http.text.length).toBeLessThan(600_000);
  expect(crowded.items.length + crowded.more).toBe(100);
  expect([quiet.items.map(({ body }) => body), quiet.more]).toEqual([["one", "two", "three"], undefined]);
});

test("receipts before a time come in pages, with none missed or repeated", async () => {
  const server = await startServer();
  await Promise.all(numbers(25).map((number) => server.result("ECHO", `${number}`)));
  await server.result("ECHO", "last");
  const all = (await server.get("/api/receipts?limit=500")).receipts;
  const until = all[0].at;
  const found = [];
  for (let cursor = ""; cursor !== undefined; ) {
    const { receipts, next } = await server.get(`/api/receipts?limit=4&until=${until}${cursor}`);
    found.push(...receipts);
    cursor = next === null ? undefined : `&cursor=${next}`;
  }
  expect(found).toEqual(
    all.filter(({ at }) => at < until).sort((one, other) => other.at.localeCompare(one.at)),
  );
});
