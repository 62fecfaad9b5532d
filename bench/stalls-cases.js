// The requests of bench/stalls.js: inputs at each host's limits.
import { once } from "node:events";
import { createServer } from "node:http";
import { gzipSync } from "node:zlib";
import { WORKER_LIMITS } from "../dist/hosts/cloudflare/limits.js";
import { asOwner, OWNER_KEY } from "./harness.js";
import { addReceipts, withStore } from "./scale-folders.js";

const { article_bytes, request_bytes, upstream_bytes, json_containers } = WORKER_LIMITS;
const OWNER = { "x-terminal-key": OWNER_KEY };
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const filled = (part, length) => part.repeat(Math.floor((length - 200) / part.length));

/** Gives the status, and the limit or rule that refused the request. */
export async function send({ url }, path, headers, body) {
  const response = await fetch(url + path, {
    method: body ? "POST" : "GET",
    headers,
    body: JSON.stringify(body),
  });
  const text = await response.text();
  return [response.status, /"(?:limit|rule)":"(\w+)"/.exec(response.ok ? "" : text)?.[1] ?? []]
    .flat()
    .join(" ");
}

const dispatch = (server, call) => send(server, "/api/dispatch", OWNER, call);
const put = (server, markdown) =>
  dispatch(server, { key: "ARTICLE_PUT", args: { slug: "long", title: "Long", markdown, public: true } });

// Each of these prepares a server, and gives the requests to measure.

const article = (markdown) => (server) => async () => [
  await put(server, markdown),
  await send(server, "/a/long"),
];

const suggestions = (content) => async (server) => {
  const [{ block_id, content_hash }] = (await (await fetch(`${server.url}/api/blocks/article/post`)).json())
    .blocks;
  const target = { article_slug: "post", block_id, expected_hash: content_hash, kind: "edit" };
  const suggest = (n) =>
    send(server, "/api/blocks/suggest", {}, { ...target, payload: { content: content + n } });
  return () => Promise.all(times(5, suggest));
};

const fetching =
  (answer, { select, calls = 1, encoding = "identity" } = {}) =>
  async (server) => {
    const upstream = createServer((_request, response) =>
      response
        .writeHead(200, { "content-type": "application/json", "content-encoding": encoding })
        .end(answer),
    );
    await once(upstream.listen(0, "127.0.0.1").unref(), "listening");
    await asOwner(server, "VAULT_SET", { name: "KEY", value: "a-made-up-secret", hosts: ["127.0.0.1"] });
    const target = `GET http://127.0.0.1:${upstream.address().port}/`;
    await asOwner(server, "DIR_PUT", {
      key: "FETCH",
      type: "http",
      target,
      auth: "bearer:KEY",
      content: "# WHAT: Fetch.",
    });
    return () => Promise.all(times(calls, () => dispatch(server, { key: "FETCH", select })));
  };

const validating = (schema, value, $defs) => async (server) => {
  const input_schema = { type: "object", properties: { value: schema }, $defs };
  await asOwner(server, "DIR_PUT", {
    key: "CHECKED",
    type: "fn",
    target: "echo",
    content: '# WHAT: Check.\n["x"]',
    input_schema,
  });
  return async () => [await dispatch(server, { key: "CHECKED", args: { value } })];
};

const sending =
  (call, calls = 1) =>
  (server) =>
  () =>
    Promise.all(times(calls, () => dispatch(server, call)));

const importing = (text) =>
  sending({
    key: "DIR_IMPORT_OPENAPI",
    args: {
      provider: "shop",
      base_url: "http://127.0.0.1:9",
      text: `openapi: 3.1.0\npaths: {/a: {get: {}}}\n${text}`,
    },
  });

/** Runs the SELECT on as many numbers, `n(i)`, as the server accepts. */
const querying = (select) => (server) => async () => {
  for (let count = 10_000_000; ; count = Math.floor(count / 1.2)) {
    const body = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT ${count}) ${select}`;
    const status = await dispatch(server, { key: "D1_QUERY", body });
    if (!status.includes("too_complex") || count === 0) return [status];
  }
};

const prose = (n) =>
  `## Heading ${n}\n\nSome *prose* with \`code\` and a [link](https://example.com/), which then goes on for a while, as the sentences of a manual do, until it has said what it came to say, which takes it just about as far as the end of this line, here.\n\n`;
const recordsOf = (bytes) =>
  JSON.stringify(times(bytes / 128, (id) => ({ id, name: `Item ${id}`, note: "Plain words. ".repeat(6) })));
const records = recordsOf(upstream_bytes);
const objects = JSON.stringify(times(json_containers - 1, (n) => ({ [`k${n}`]: n / 7 })));
const level = (n) => ({ $ref: `#/$defs/d${n}` });
let seed = 1;
const coin = () => {
  seed = (seed * 48_271) % 2_147_483_647;
  return "ab"[(seed >> 8) & 1];
};

export const WORKER_CASES = {
  "suggestions, nested": suggestions("- ".repeat(4900)),
  "suggestions, emphasis": suggestions("*a ".repeat(1600) + "a_ ".repeat(1600)),
  "suggestions, table": suggestions(`a|b\n-|-\n${"a|b\n".repeat(2400)}`),
  "article, prose": article(times(article_bytes / 256, prose).join("")),
  "article, paragraphs": article(times(article_bytes / 10, (n) => `${n}\n\n`).join("")),
  "article, blocks": article(times(8000, (n) => `${n}\n\n`).join("")),
  "article, definitions": article(filled("[a]: b\n", article_bytes)),
  "article, brackets": article(filled("]", article_bytes)),
  "article, table": article(`a|b\n-|-\n${filled("a|b\n", article_bytes / 8)}`),
  "article, HTML": article(filled("<p>x", article_bytes / 8)),
  "select, steps": fetching(JSON.stringify(times(5000, Number)), {
    select: `[*].length(\`[${times(200, () => 0)}]\`[*].[${times(100, () => "@")}])`,
  }),
  "select, doubling": fetching("[1]", { select: times(30, () => "[@,@][]").join("|") }),
  "schema, branches": validating(level(0), 1, {
    ...Object.fromEntries(times(40, (n) => [`d${n}`, { allOf: [level(n + 1), level(n + 1)] }])),
    d40: true,
  }),
  "schema, pattern": validating({ pattern: "a[ab]{30}[cd]" }, `c${times(550_000, coin).join("")}`),
  "schema, patterns": validating(
    { allOf: times(200, (n) => ({ not: { pattern: `a[ab]{12}c${n}?` } })) },
    `c${times(5000, coin).join("")}`,
  ),
  "schema, short pattern": validating({ pattern: "[a-z]+\\b[0-9]" }, filled("ab", request_bytes)),
  "schema, wide": validating(
    { allOf: times(20_000, (n) => ({ type: "string", minLength: 0, maxLength: n + 9 })) },
    "text",
  ),
  "schema, format": validating({ format: "uri" }, `a:${filled("a", request_bytes)} `),
  "request, text": sending({ key: "ECHO", body: filled("a", request_bytes) }),
  "request, text × 20": sending({ key: "ECHO", body: `€${filled("a", request_bytes)}` }, 20),
  "request, values × 5": sending({ key: "ECHO", args: [times(request_bytes / 8, (n) => n.toString(36))] }, 5),
  "request, tags": sending({ emit: filled("`a` [A]", 2_400_000) }),
  "upstream, records": fetching(records),
  "upstream, records × 20": fetching(records, { calls: 20 }),
  "upstream, gzip × 20": fetching(gzipSync(records), { calls: 20, encoding: "gzip" }),
  "upstream, words": fetching(`"${filled("abcdefghijklmnop ", upstream_bytes)}"`),
  "upstream, file": fetching(
    JSON.stringify(Buffer.from(records).toString("base64", 0, upstream_bytes * 0.7)),
  ),
  "upstream, escapes": fetching(`"${filled("%2541", upstream_bytes)}"`),
  "upstream, short texts": fetching(
    JSON.stringify(times(Math.floor(upstream_bytes / 7.1), (n) => n.toString(36))),
  ),
  "upstream, objects × 5": fetching(objects, { calls: 5 }),
  "import, YAML": importing("a: 1.10\n".repeat(65_000)),
  "import, mistakes": importing(`a: [${",".repeat(195_000)}]`),
  "query, sort": querying("SELECT count(DISTINCT random()) FROM n"),
  "query, dates": querying("SELECT max(datetime(i, 'unixepoch', '+1 month', 'weekday 2')) FROM n"),
  "query, search": querying(
    `SELECT count(*) FROM n WHERE i || '${"a".repeat(5000)}' LIKE '%${"a".repeat(40)}b%'`,
  ),
  "query, JSON": querying(`SELECT count(json('[' || i || '${",1".repeat(2000)}]')) FROM n`),
};

const members = (count) => Object.fromEntries(times(count, (n) => [`k${n}`, n]));
const empties = (count) => `[${"{},".repeat(count - 1)}{}]`;

/** Node moves costly work to other threads, so these are the steps that it cannot divide. */
export const NODE_CASES = {
  "upstream, 1 MB": fetching(recordsOf(1e6)),
  "upstream, 9 MB": fetching(recordsOf(9e6)),
  "upstream, 99,000 members": fetching(JSON.stringify(members(99_000))),
  "upstream, 700,000 members": fetching(JSON.stringify(members(700_000))),
  "upstream, 1.9 million objects": fetching(empties(1_900_000)),
  "upstream, 10 million objects": fetching(empties(10_000_000)),
  "request, 7 MB": sending({ key: "ECHO", body: "a".repeat(7e6) }),
  async "request, 99,000 unknown arguments"(server) {
    const { token } = await asOwner(server, "TOKEN_MINT", { scope: "row:ECHO" });
    const call = { key: "ECHO", args: members(99_000) };
    return async () => [await send(server, "/api/dispatch", { authorization: `Bearer ${token}` }, call)];
  },
  "request, a row of 2,000 arguments": sending({
    key: "DIR_PUT",
    args: {
      key: "WIDE",
      type: "fn",
      target: "echo",
      content: '# WHAT: Check.\n["x"]',
      input_schema: {
        type: "object",
        properties: Object.fromEntries(times(2000, (n) => [`k${n}`, { type: "string" }])),
      },
    },
  }),
  async "receipts, filtering 500,000"(server) {
    await withStore(server.data, (store) => addReceipts(store, 500_000));
    return sending({ key: "RECEIPT_LIST", args: { state: "ok" } })(server);
  },
};
