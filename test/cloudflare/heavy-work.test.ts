import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { readSettings } from "../../src/hosts/cloudflare/settings.js";
import { pin, post, putArticle, succeeded } from "../support/articles.js";
import { flowRow } from "../support/flows.js";
import { putToolRows } from "../support/mcp-upstream.js";
import { realData } from "../support/openapi-directory.js";
import { block, restart, startServer } from "../support/server.js";
import { runSql } from "../support/sql.js";
import { startUpstream } from "../support/upstream.js";

const TOO_COMPLEX = { error: "too_large", rule: "too_complex" };
const SLOW = { timeout: 320_000 };
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const pageOf = async (server, slug) => (await server.get(`/a/${slug}`)).http.text;

async function serverFetching(body, headers = {}) {
  const [server, upstream] = await Promise.all([
    startServer(),
    startUpstream((_request, response) =>
      response.writeHead(200, { "content-type": "application/json", ...headers }).end(body),
    ),
  ]);
  await server.setSecret("KEY", "made-up-Xk29q7Lw");
  const target = `GET ${upstream.url}/`;
  await server.putRow({ key: "FETCH", type: "http", target, auth: "bearer:KEY", content: block({}) });
  return server;
}

test("a visitor's slow Markdown is refused, and a long honest suggestion is taken", async () => {
  const server = await startServer();
  const { blocks } = await putArticle(server, "guide", "First.\n");
  const suggest = (content) =>
    post(server.keyless, "suggest", {
      ...pin(blocks[0]),
      article_slug: "guide",
      kind: "edit",
      payload: { content },
    });
  for (const slow of [
    `${"- ".repeat(4900)}a`,
    "*a ".repeat(1600) + "a_ ".repeat(1600),
    `${"*".repeat(4900)}a${"*".repeat(4900)}`,
    `www.a.example/${".".repeat(9000)}a`,
    `> a\n${"b\n".repeat(4900)}`,
  ])
    expect(await suggest(slow), slow.slice(0, 20)).toMatchObject(TOO_COMPLEX);
  succeeded(
    await suggest(
      times(
        100,
        (n) => `- Point ${n} has *weight*, some \`code\` and [a link](https://a.example/${n}) to read.`,
      ).join("\n"),
    ),
  );
});

test("a page whose HTML would far outgrow its text shows its source", async () => {
  const server = await startServer();
  for (const [slug, text] of Object.entries({
    links: `[a]: ${"x".repeat(100_000)}\n\n${"[a]\n\n".repeat(2000)}`,
    cells: `${"a|".repeat(700)}\n${"-|".repeat(700)}\n${"a\n".repeat(700)}`,
    tags: `<div><p>${times(2000, (n) => `<b a=${n}>`).join("")}${"<p>x".repeat(2000)}`,
  })) {
    await putArticle(server, slug, text);
    expect(await pageOf(server, slug), slug).toContain('dir="auto"><pre class="source">');
  }
});

test("an article full of formulas and code is shown within the steps, with its font", async () => {
  const server = await startServer();
  const section = (n) =>
    `Let $x_{${n}} = \\frac{a}{b}$ be given.\n\n~~~js\n${`const value = compute(${n}, "text");\n`.repeat(100)}~~~`;
  await putArticle(server, "full", times(30, section).join("\n\n"));
  const page = await pageOf(server, "full");
  expect([page.match(/<math/g).length, page.match(/hljs-keyword/g).length]).toEqual([30, 3000]);
  const font = await (await fetch(`${server.url}/assets/math.woff2`)).arrayBuffer();
  expect(Buffer.from(font, 0, 4).toString()).toBe("wOF2");
  expect(new DataView(font).getUint32(8)).toBe(font.byteLength);
});

test("a pattern that could not be interrupted is refused by its worst case", async () => {
  const server = await startServer();
  const input_schema = { properties: { text: { pattern: "a[ab]{900}c" } } };
  await server.putRow({
    key: "MATCH",
    type: "fn",
    target: "echo",
    content: block({}, '["x"]'),
    input_schema,
  });
  const call = (length) => server.dispatch({ key: "MATCH", args: [`${"a".repeat(length)}c`] });
  expect(await call(100_000)).toMatchObject(TOO_COMPLEX);
  succeeded(await call(1000));
});

const records = JSON.stringify(
  times(32_000, (id) => ({ id, name: `Item ${id}`, note: "Plain words. ".repeat(6) })),
);

test("twelve compressed answers near the limit, all at once, fit in memory", async () => {
  const server = await serverFetching(gzipSync(records), { "content-encoding": "gzip" });
  const answers = await Promise.all(times(12, () => server.dispatch({ key: "FETCH", select: "length(@)" })));
  expect(answers.map(({ result }) => result)).toEqual(times(12, () => 32_000));
});

/** Answers every call with the records, as an MCP server that is quicker than its client. */
function mcpAnswers() {
  const result = JSON.stringify({ content: [{ type: "text", text: records.slice(0, 3_000_000) }] });
  const opening = JSON.stringify({
    protocolVersion: "2025-06-18",
    capabilities: { tools: {} },
    serverInfo: { name: "quick", version: "1" },
  });
  return ({ body }, response) => {
    const { id, method } = JSON.parse(body || "{}");
    if (id === undefined) return response.writeHead(body ? 202 : 405).end();
    const given = { initialize: opening, "tools/call": result }[method];
    if (!given) return { jsonrpc: "2.0", id, error: { code: -32601, message: "No such method." } };
    return response
      .writeHead(200, { "content-type": "text/event-stream" })
      .end(`data: {"jsonrpc":"2.0","id":${id},"result":${given}}\n\n`);
  };
}

test("thirty MCP results of 3 MB, all at once, fit in memory", SLOW, async () => {
  const [server, upstream] = await Promise.all([startServer(), startUpstream(mcpAnswers())]);
  upstream.server.keepAliveTimeout = 0;
  await server.setSecret("KEY", "made-up-Xk29q7Lw");
  await putToolRows(server, "M", { url: upstream.url }, ["all"], { auth: "bearer:KEY", timeout_ms: 300_000 });
  const answers = await Promise.all(times(30, () => server.dispatch({ key: "M_ALL", select: "length(@)" })));
  expect(answers.map(({ result }) => result)).toEqual(times(30, () => 3_000_000));
});

test("many large fetches fit in memory, and do not wait for one that has stalled", SLOW, async () => {
  const stalled = [];
  const [server, upstream] = await Promise.all([
    startServer({ allowPrivate: true }),
    startUpstream(({ url }, response) => {
      response.writeHead(200, { "content-type": "application/json" });
      if (url !== "/stalls") return response.end(records);
      response.write(records.slice(0, -1), () => stalled.push(response));
    }),
  ]);
  const target = `GET ${upstream.url}/stalls`;
  await server.putRow({ key: "STALLS", type: "http", target, timeout_ms: 300_000, content: block({}) });
  const last = server.dispatch({ key: "STALLS", select: "length(@)" });
  await expect.poll(() => stalled.length, { timeout: 30_000 }).toBe(1);
  const answers = await Promise.all(
    times(30, () => server.dispatch({ key: "HTTP_FETCH", args: [upstream.url], select: "length(@)" })),
  );
  // On a busy machine, the last ones' turns come too late.
  expect(answers.filter(({ result, error }) => result !== 32_000 && error !== "timeout")).toEqual([]);
  expect(answers.some(({ ok }) => ok)).toBe(true);
  stalled[0].end("]");
  expect((await last).result).toBe(32_000);
});

test("a large redirect does not wait for itself", async () => {
  const [server, upstream] = await Promise.all([
    startServer({ allowPrivate: true }),
    startUpstream(({ url }, response) =>
      response.writeHead(url === "/" ? 302 : 200, { location: "/there" }).end(url.repeat(200_000)),
    ),
  ]);
  expect(await server.result("HTTP_FETCH", [upstream.url])).toHaveLength(1_200_000);
});

test("a limit that memory cannot hold is refused", () => {
  expect(() => readSettings({ GRAMMAR_LIMIT: "upstream_bytes=32000000" })).toThrow(
    "cannot hold a limit upstream_bytes of over 8388608",
  );
});

test("a long table is written, edited and shown, and is not rendered again after a restart", async () => {
  const first = await startServer();
  const row = (n) => `| \`key_${n}\` | [link](https://a.example/${n}) |${` value ${n} |`.repeat(6)}`;
  const table = [`|${" Head |".repeat(8)}`, `|${"---|".repeat(8)}`, ...times(300, row)].join("\n");
  const { blocks } = await putArticle(first, "table", table);
  expect(await pageOf(first, "table")).toContain("<th>Head</th>");
  succeeded(await post(first, "edit", { ...pin(blocks[0]), content: table.replace("Head", "Name") }));
  const cellsOf = async (server) => (await pageOf(server, "table")).match(/<t[hd]>.*/g);
  const writesOf = ({ storage }) => runSql(storage, "select total_changes() as count");
  const unrendered = await writesOf(first);
  const cells = await cellsOf(first);
  expect(await writesOf(first)).not.toEqual(unrendered);
  expect(cells).toHaveLength(301 * 8);
  expect(cells[0]).toBe("<th>Name</th>");

  // Each rendering is stored, so a view that writes nothing has rendered nothing.
  const server = await restart(first);
  await pageOf(server, "missing");
  const before = await writesOf(server);
  expect(await cellsOf(server)).toEqual(cells);
  expect(await writesOf(server)).toEqual(before);
});

test("an article that is too costly to parse here is still read, shown and replaced", async () => {
  const server = await startServer();
  const { blocks } = await putArticle(server, "moved", "First.\n");
  await server.result("ARTICLE_IMAGE_PUT", { slug: "moved", path: "a.gif", base64: "R0lGODlh" });
  await runSql(
    server.storage,
    `update blocks set content = '![A](a.gif) ' || replace(hex(zeroblob(150000)), '00', 'Words. ')
     where block_id = '${blocks[0].block_id}'`,
  );
  expect((await server.keyless.get("/api/articles/moved")).markdown).toHaveLength(1_050_013);
  expect(await pageOf(server, "moved")).toContain('<pre class="source">![A](a.gif) Words.');
  await putArticle(server, "moved", "Short.\n");
  expect(await pageOf(server, "moved")).toContain("<p>Short.</p>");
});

test("a flow stops once its results together pass the limit", async () => {
  const server = await serverFetching(records);
  await server.putRow(flowRow("ALL", `ECHO: start\n> JSON: \`[${times(200, Number)}]\`\n> EACH: FETCH:`));
  expect(await server.dispatch({ key: "ALL" })).toMatchObject({ limit: "upstream_bytes" });
});

test("an answer made of escapes is refused, and does not fill the memory", async () => {
  const server = await serverFetching(`"${"%2541".repeat(800_000)}"`);
  expect(await server.dispatch({ key: "FETCH" })).toMatchObject({ ...TOO_COMPLEX, ran: true });
});

test.skipIf(!realData)(
  "real documents are imported, edited and shown",
  { ...SLOW, tags: ["real-data"] },
  async () => {
    const server = await startServer();
    const names = readdirSync(join(realData, "markdown"));
    expect(names.length).toBeGreaterThan(0);
    for (const [index, name] of names.entries()) {
      const { blocks } = await putArticle(
        server,
        `real-${index}`,
        readFileSync(join(realData, "markdown", name), "utf8"),
      );
      const longest = blocks
        .slice(1)
        .reduce((one, other) => (other.content.length > one.content.length ? other : one));
      succeeded(
        await post(server, "edit", { ...pin(longest), content: `Now *edited*.\n\n${longest.content}` }),
      );
      const page = await pageOf(server, `real-${index}`);
      expect(page, name).toContain("Now <em>edited</em>.");
      expect(page, name).not.toContain('dir="auto"><pre class="source">');
    }
  },
);
