import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { WORKER_LIMITS } from "../../src/hosts/cloudflare/limits.js";
import { DEFAULT_LIMITS, type LimitName } from "../../src/kernel/limits.js";
import { post, putArticle } from "../support/articles.js";
import { runCli, spawnServer } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { block } from "../support/server.js";
import { onWorkerd } from "../support/storage.js";
import { startUpstream } from "../support/upstream.js";

// Every limit has its default, and the heap is a fifth of what the compressed answers hold.
const HEAP_CAP = "--max-old-space-size=200";
const LIMITS = { ...DEFAULT_LIMITS, ...(onWorkerd && WORKER_LIMITS) };
const LEVELS = Math.floor(LIMITS.request_bytes / 2) - 1;
/** On a Worker, a much longer text is refused sooner, for the steps that reading it would take. */
const TAGS = onWorkerd ? 50_000 : 500_000;
const MEGABYTE = Buffer.alloc(1024 * 1024, " ");
const GIGABYTE_ZIPPED = Buffer.concat(Array(1024).fill(gzipSync(MEGABYTE)));

const cleanUps = [];
const cleanUp = (step) => cleanUps.unshift(step);
let server: Awaited<ReturnType<typeof spawnServer>>;
let owner: ReturnType<typeof clientOf>;
let upstream: Awaited<ReturnType<typeof startUpstream>>;
let blockId: string;

function answerTooMuch({ url }, response) {
  if (url === "/zipped") return response.setHeader("content-encoding", "gzip").end(GIGABYTE_ZIPPED);
  const more = () => response.write(MEGABYTE);
  response.on("drain", more);
  more();
}

beforeAll(async () => {
  upstream = await startUpstream(answerTooMuch, cleanUp);
  server = await spawnServer(["--allow-private", "127.0.0.1"], { env: { NODE_OPTIONS: HEAP_CAP }, cleanUp });
  owner = clientOf(server.url, { "x-terminal-key": server.ownerKey });
  await owner.putRow({
    key: "FETCH",
    type: "http",
    target: `GET ${upstream.url}/$1`,
    content: block({ ARGS: "$1 = name" }),
  });
  const each = block({ ARGS: "$1 = items (array)" }, "MERGE: l=$1 > JSON: l > EACH: ECHO: x");
  await owner.putRow({ key: "FOR_EACH", type: "flow", target: "", content: each });
  blockId = (await putArticle(owner, "a", "One block.\n")).blocks[0].block_id;
});

afterEach(async () => expect(await owner.result("ECHO", "still here")).toBe("still here"));

afterAll(async () => {
  for (const step of cleanUps) await step();
});

async function postWithNoLength() {
  const body = ReadableStream.from(Array(LIMITS.request_bytes / MEGABYTE.length + 1).fill(MEGABYTE));
  const headers = { "x-terminal-key": server.ownerKey };
  return (
    await fetch(`${server.url}/api/dispatch`, { method: "POST", headers, body, duplex: "half" })
  ).json();
}

async function importByCommand() {
  const args = ["import", "openapi", `${upstream.url}/zipped`, "--provider", "big", "--json"];
  return (await runCli(args, { env: server.env })).json;
}

const pastLimit = (limit: LimitName, unit = "x") => unit.repeat(LIMITS[limit] + 1);
const importFrom = (name) =>
  owner.dispatch({ key: "DIR_IMPORT_OPENAPI", args: { provider: "big", url: `${upstream.url}/${name}` } });
const comment = (client, body) => post(client, "comment", { block_id: blockId, body });

test.each([
  ["request_bytes", "a declared length", () => owner.dispatch(pastLimit("request_bytes"))],
  ["request_bytes", "a stream with no length", postWithNoLength],
  ["description_bytes", "a compressed description, in the command", importByCommand],
  ["request_bytes", "a compressed description, on the server", () => importFrom("zipped")],
  ["upstream_bytes", "an endless answer", () => owner.dispatch({ key: "FETCH", body: "endless" })],
  ["upstream_bytes", "a compressed answer", () => owner.dispatch({ key: "FETCH", body: "zipped" })],
  ["json_depth", "millions of levels", () => owner.dispatch("[".repeat(LEVELS) + "]".repeat(LEVELS))],
  ["tags", "tens of thousands", () => owner.dispatch({ emit: "[ECHO]x[/ECHO]".repeat(TAGS) })],
  [
    "call_depth",
    "a long chain",
    () => owner.dispatch({ key: "DISPATCH", body: `${"DISPATCH|".repeat(1e4)}ECHO|x` }),
  ],
  ["each_items", "one more", () => owner.dispatch({ key: "FOR_EACH", args: [[...pastLimit("each_items")]] })],
  [
    "article_bytes",
    "one more",
    () => owner.request("PUT", "/api/articles/b", { markdown: pastLimit("article_bytes") }),
  ],
  ["comment_chars", "one more", () => comment(owner, pastLimit("comment_chars"))],
])("%s refuses %s", async (limit, _input, send) => {
  expect(await send()).toMatchObject({ error: "too_large", limit, maximum: LIMITS[limit] });
});

test("a connection still serves after a body with no length was refused on it", async () => {
  const socket = connect(Number(new URL(server.url).port), "127.0.0.1");
  const head = "HTTP/1.1\r\nhost: localhost\r\n";
  const chunk = `${MEGABYTE.length.toString(16)}\r\n${MEGABYTE}\r\n`;
  socket.write(`POST /api/dispatch ${head}transfer-encoding: chunked\r\n\r\n${chunk.repeat(9)}0\r\n\r\n`);
  socket.write(`GET /healthz ${head}connection: close\r\n\r\n`);
  expect((await text(socket)).match(/HTTP\/1.1 \d+/g)).toEqual(["HTTP/1.1 401", "HTTP/1.1 200"]);
});

test("keyless_writes_per_minute refuses one more", async () => {
  const comments = [...pastLimit("keyless_writes_per_minute")].map((_, index) =>
    comment(clientOf(server.url), `Note ${index}.`),
  );
  expect((await Promise.all(comments)).filter(({ ok }) => !ok)).toMatchObject([
    { error: "rate_limited", message: expect.stringContaining("keyless_writes_per_minute") },
  ]);
});
