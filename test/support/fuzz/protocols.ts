import assert from "node:assert/strict";
import { CookieJar } from "tough-cookie";
import { checkClientSecret, findClient, register } from "../../../src/features/grants/clients.js";
import { consentCapabilities } from "../../../src/features/grants/consent.js";
import { asProviderFault, prepareLogin } from "../../../src/features/vault/oauth/prepare.js";
import { parseJson, stringifyJson } from "../../../src/kernel/json.js";
import { ChainVerifier } from "../../../src/kernel/ledger/verify.js";
import { DEFAULT_LIMITS } from "../../../src/kernel/limits.js";
import { Channel, FRAME } from "../../../src/kernel/machines/channel.js";
import { Link } from "../../../src/kernel/machines/link.js";
import { DESCRIBE, RUN_PROCESS } from "../../../src/kernel/machines/processes.js";
import { Remote } from "../../../src/kernel/machines/remote.js";
import { MERGE, TRACE } from "../../../src/kernel/machines/repository.js";
import { onwardTrace, parseTrace } from "../../../src/kernel/trace.js";
import { handler, serveCall } from "../../../src/programs/machine/serve-call.js";
import { keepingCookies } from "../../../src/runners/mcp/http-fetch.js";
import { withReadableResult, withValidEnvelope } from "../../../src/runners/mcp/messages.js";

const FRAME_BYTES = 64 * 1024;
const frame = (kind, text = "") => Buffer.concat([Buffer.of(kind), Buffer.from(text)]);

/** A channel on which these lines have come. */
function channelWith(lines, transmit = () => {}) {
  const channel = new Channel(transmit, FRAME_BYTES);
  for (const line of lines) channel.receive(frame(FRAME.data, `${line.slice(0, 200_000)}\n`));
  return channel;
}

async function readFrames(bytes) {
  const calls = [];
  const link = new Link({ send() {}, close() {} }, (channel) =>
    calls.push(serveCall(channel, DEFAULT_LIMITS, () => handler(DESCRIBE, async () => null))),
  );
  // Each frame follows its length.
  for (let at = 0; at < bytes.length; at += bytes[at] + 1)
    link.receive(bytes.subarray(at + 1, at + 1 + bytes[at]));
  link.close();
  await Promise.all(calls);
}

const FRAMES = Buffer.concat(
  [
    frame(FRAME.open),
    frame(FRAME.data, '{"operation":"describe","request":null}\n'),
    frame(FRAME.close),
  ].flatMap((each) => [Buffer.of(8 + each.length), Buffer.from("channel1"), each]),
);

async function serveRequest(text) {
  const sent = [];
  const channel = channelWith([text], (bytes) => sent.push(Buffer.from(bytes.subarray(1))));
  const handlers = [RUN_PROCESS, TRACE].map((operation) => handler(operation, async () => null));
  await serveCall(channel, DEFAULT_LIMITS, (name) =>
    handlers.find(({ operation }) => operation.name === name),
  );
  assert.doesNotMatch(String(Buffer.concat(sent)), /"error":"internal"/);
}

const replyTo = (operation) => async (text) => {
  const channel = channelWith(['{"ready":true}', text]);
  const call = await new Remote("far", DEFAULT_LIMITS, () => channel).open(operation, null);
  channel.drop();
  return call.next();
};

/** Each line is a Set-Cookie header. The hosts join them, and the jar must end as if it had been given each. */
async function keepCookies(text) {
  const url = new URL("https://a.h.test/b/mcp");
  const lines = text
    .slice(0, 16_000)
    .split("\n")
    .map((line) => line.replace(/[^\t -~\x80-\xff]/g, "").trim());
  let sent = "";
  const open = keepingCookies(async ({ headers }) => {
    sent = headers.cookie ?? "";
    return { headers: { "set-cookie": lines.join(", ") } };
  });
  for (const _ of ["sets", "sends"]) await open({ url, headers: {} });
  assert.match(sent, /^[\t -~\x80-\xff]*$/);
  // Once they are joined, nothing tells where these begin and end.
  if (lines.some((line) => !/^[^\s;,=]+=/.test(line) || /, \s*[^\s;,=]+=/.test(line))) return;
  const jar = new CookieJar();
  for (const line of lines) await jar.setCookie(line, url.href, { ignoreError: true });
  assert.equal(sent, await jar.getCookieString(url.href));
}

const CLIENT = { client_name: "A b", redirect_uris: ["https://h.test/a?b", "http://[::1]:8/", "app:/c"] };
const DOCUMENT = "https://claude.ai/client.json";

async function registerClient(text) {
  const { client_id, client_secret, redirect_uris } = register(parseJson(text));
  checkClientSecret(client_id, client_secret);
  assert.deepEqual((await findClient(client_id)).redirectUris, redirect_uris);
}

/** Nothing is sent: each address gives this text. */
const publishing = (text) => ({
  host: { openStream: async () => ({ status: 200, body: [Buffer.from(text)] }) },
});

function readLoginRequest(request) {
  const [check] = consentCapabilities(publishing(""));
  const caller = { mayCallUnasked: () => true };
  return check.run({ request }, { caller, baseUrl: "http://127.0.0.1:1" });
}

const PROVIDER = {
  resource: {
    resource: "https://h.test/mcp",
    authorization_servers: ["https://id.test"],
    scopes_supported: ["a"],
  },
  server: {
    issuer: "https://id.test",
    authorization_endpoint: "https://id.test/a",
    token_endpoint: "https://id.test/t",
    registration_endpoint: "https://id.test/r",
    revocation_endpoint: "https://id.test/v",
    response_types_supported: ["code"],
    scopes_supported: ["offline_access"],
    token_endpoint_auth_methods_supported: ["none"],
    code_challenge_methods_supported: ["S256"],
  },
  client: { client_id: "a", client_secret: "b", redirect_uris: ["http://127.0.0.1:1/"] },
};

/** Nothing is sent: these documents stand for the provider. */
function logIn(provider, challenge = "Bearer") {
  async function send({ url, method }) {
    if (url.pathname === "/mcp")
      return { status: 401, headers: { "www-authenticate": challenge }, body: Buffer.of() };
    const name = method === "POST" ? "client" : url.pathname.includes("resource") ? "resource" : "server";
    return { status: 200, headers: {}, body: Buffer.from(stringifyJson(provider?.[name])) };
  }
  const rows = [{ url: new URL("https://h.test/mcp"), type: "mcp" }];
  return prepareLogin(
    { redirect_uri: "http://127.0.0.1:1/" },
    { rows, send, signal: new AbortController().signal },
  ).catch(asProviderFault);
}

function readTrace(text) {
  const trace = parseTrace(...text.split("\n"));
  const onward = onwardTrace(trace);
  assert.deepEqual(parseTrace(onward?.traceparent, onward?.tracestate), trace);
}

function verifyExport(text) {
  const verifier = new ChainVerifier();
  for (const line of [parseJson(text)].flat()) verifier.add(line);
  return verifier.finish();
}

const COMMIT = "a".repeat(40);

/** What machines, OAuth clients and providers, and MCP servers send. */
export const PROTOCOLS = {
  "Set-Cookie": [
    keepCookies,
    'a=b; Expires=Fri, 01 Jan 2100 00:00:00 GMT; Path=/b\nc="d=="; Domain=h.test; Secure\ne=f; Max-Age=0',
    "__Host-a=b=1&c=2; Path=/; Secure; SameSite=None\nd=",
  ],
  "link frame": [readFrames, FRAMES],
  "request to a machine": [
    serveRequest,
    {
      operation: "process.run",
      request: { command: { argv: ["a"] }, env: { A: "b" }, sandbox: { folders: ["/a"] } },
    },
    { operation: "files.trace", request: { setup: "a", tests: [{ command: "b", decides: true }] } },
  ],
  "machine's output": [
    replyTo(RUN_PROCESS),
    { item: { stream: "stdout", bytes: "YQ==" } },
    { answer: { exitCode: 0 } },
  ],
  "machine's merge": [
    replyTo(MERGE),
    { answer: { commit: COMMIT, size: { files: 1, insertions: 2, deletions: 3 }, altered: ["a"] } },
  ],
  "machine's trace": [
    replyTo(TRACE),
    {
      answer: {
        parts: [{ folder: "", path: "a", view: ["key", "b"] }],
        readings: [["a", { path: "a", hash: "b" }]],
      },
    },
  ],
  "OAuth registration": [registerClient, { ...CLIENT, token_endpoint_auth_method: "client_secret_post" }],
  "client metadata document": [
    (text) => findClient(DOCUMENT, undefined, publishing(text)),
    { client_id: DOCUMENT, ...CLIENT },
  ],
  "OAuth login request": [
    readLoginRequest,
    `response_type=code&client_id=${register(CLIENT).client_id}&redirect_uri=http://[::1]:9/&state=a+b&code_challenge=${"a".repeat(43)}&code_challenge_method=S256&resource=http://127.0.0.1:1/mcp`,
  ],
  "provider's metadata": [(text) => logIn(parseJson(text)), PROVIDER],
  "WWW-Authenticate": [
    // An HTTP parser lets nothing else into a header.
    (text) => logIn(PROVIDER, text.replace(/[^\t -~\x80-\xff]/g, "")),
    'Bearer error="invalid_token", scope="a b", resource_metadata="https://h.test/resource"',
  ],
  "trace context": [readTrace, `00-${"a1".repeat(16)}-${"b2".repeat(8)}-01\na=b, c@d=e`],
  "MCP server's answer": [
    (text) => [withValidEnvelope(parseJson(text))].flat().map((each) => withReadableResult(each ?? {})),
    {
      jsonrpc: "2.0",
      id: 1,
      result: { _meta: null, content: [{ type: "resource", resource: { uri: "a:b", text: "c" } }] },
    },
  ],
  "audit export": [
    verifyExport,
    [
      { seq: 1, prev_hash: "0".repeat(64), hash: "a" },
      { seq: 1, salt: "a".repeat(32), input: "b", output: null },
    ],
    [{ seq: 1, salt: "a".repeat(32), input: "b", output: null }],
  ],
};
