import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { pin, post, putArticle, succeeded } from "../support/articles.js";
import { flowRow } from "../support/flows.js";
import { realData } from "../support/openapi-directory.js";
import { block, startServer } from "../support/server.js";
import { startUpstream } from "../support/upstream.js";

const TOO_COMPLEX = { error: "too_large", rule: "too_complex" };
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
    expect(await pageOf(server, slug), slug).toContain('dir="auto"><pre>');
  }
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

test.each([
  ["plain", records, {}],
  ["compressed", gzipSync(records), { "content-encoding": "gzip" }],
])("twelve %s answers near the limit, all at once, fit in memory", async (_name, body, headers) => {
  const server = await serverFetching(body, headers);
  const answers = await Promise.all(times(12, () => server.dispatch({ key: "FETCH", select: "length(@)" })));
  expect(answers.map(({ result }) => result)).toEqual(times(12, () => 32_000));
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

test.skipIf(!realData)("real documents are imported, edited and shown", { tags: ["real-data"] }, async () => {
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
    expect(await pageOf(server, `real-${index}`), name).toContain("Now <em>edited</em>.");
  }
});
