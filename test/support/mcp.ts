import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished } from "vitest";
import { z } from "zod";
import { capability } from "../../src/kernel/capability.js";
import { CLI } from "./cli.js";

/** The last revision that opens with `initialize`, and the first that does not. */
export const REVISIONS = ["2025-11-25", "2026-07-28"];

async function connect(transport, revision = REVISIONS[0], onQuestion = undefined) {
  const options =
    revision >= "2026"
      ? { versionNegotiation: { mode: { pin: revision } } }
      : { supportedProtocolVersions: [revision] };
  const capabilities = onQuestion ? { elicitation: {} } : {};
  const client = new Client({ name: "test", version: "1" }, { ...options, capabilities });
  if (onQuestion) client.setRequestHandler("elicitation/create", ({ params }) => onQuestion(params));
  onTestFinished(() => client.close());
  await client.connect(transport);
  return client;
}

/** The official client over HTTP: the owner's, unless `headers` say otherwise. `query` is text or an object. */
export function connectMcp(server, { headers, query, revision, onQuestion } = {}) {
  const url = new URL("/api/mcp", server.url);
  url.search = new URLSearchParams(query).toString();
  const requestInit = { headers: headers ?? { authorization: `Bearer ${server.ownerKey}` } };
  return connect(new StreamableHTTPClientTransport(url, { requestInit }), revision, onQuestion);
}

/** The official client over `grammar mcp`, as built in dist. */
export function connectMcpStdio(server, { revision, onQuestion } = {}) {
  const env = { GRAMMAR_URL: server.url, TERMINAL_KEY: server.ownerKey };
  return connect(
    new StdioClientTransport({ command: process.execPath, args: [CLI, "mcp"], env }),
    revision,
    onQuestion,
  );
}

/** The official client over an entry of a client's file, with the little environment that a desktop program has. */
export function launchEntry({ command, args, env }, home) {
  const bare = { PATH: "/nowhere", HOME: home };
  return connect(
    new StdioClientTransport({ command, args, env: { ...bare, ...env }, cwd: "/" }),
    REVISIONS[0],
  );
}

/** One of the server's own rows, for `startServer({capabilities})`. On workerd it is served as a remote tool. */
export const toolRow = (key, run, more = {}) =>
  capability({
    key,
    what: "Do a thing for a test.",
    whenToUse: "a test needs it.",
    args: {},
    example: "",
    tests: ["anything."],
    effect: "read",
    ontology: "testing",
    run,
    ...more,
  });

/** The row HOLD, whose calls report progress once and then run until they are finished, by name. */
export function heldCalls() {
  const calls = new Map();
  const run = ({ name }, { signal, progress }) =>
    new Promise((resolve) => {
      calls.set(name, { signal, finish: () => resolve(name) });
      progress({ progress: 1, total: 2, message: name });
    });
  return {
    row: toolRow("HOLD", run, { args: { name: z.string().describe("its name") }, example: "a" }),
    async started(name) {
      await eventually(() => calls.has(name)).toBe(true);
      return calls.get(name);
    },
  };
}

export const eventually = (read) => expect.poll(read, { timeout: 30_000 });

/** A JSON-RPC request as a revision writes it. */
export function rpc(id, method, params = {}, revision = REVISIONS[0]) {
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": revision,
    "io.modelcontextprotocol/clientInfo": { name: "test", version: "1" },
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  return { jsonrpc: "2.0", id, method, params: revision >= "2026" ? { ...params, _meta } : params };
}

const PORTABLE_KEYWORDS =
  "type description properties required items enum anyOf minimum maximum minLength maxLength minItems maxItems";

/** What Claude, OpenAI or Gemini would refuse in a tool's schema. */
export function refusalsOf(schema, path = "") {
  const { type, anyOf, items, properties = {}, required = [], enum: values = [] } = schema;
  const problems = [
    ...Object.keys(schema).filter((keyword) => !PORTABLE_KEYWORDS.split(" ").includes(keyword)),
    path === "" && (type !== "object" || anyOf) && "a root that is not a flat object",
    !anyOf && !/^(string|number|integer|boolean|object|array)$/.test(type) && "no single type",
    type === "array" && !items && "no items",
    values.some((value) => typeof value !== "string" || value === "") && "an enum that is not of words",
    Object.values(schema).some((value) => typeof value === "bigint") && "a bigint",
    ...Object.keys(properties).filter((name) => !/^[A-Za-z0-9_-]{1,64}$/.test(name)),
    ...required.filter((name) => !Object.hasOwn(properties, name)),
  ];
  const inner = [
    ...Object.entries(properties),
    ...Object.entries(anyOf ?? []),
    ...(items ? [["[]", items]] : []),
  ];
  return [
    ...problems.filter(Boolean).map((problem) => `${path}: ${problem}`),
    ...inner.flatMap(([name, child]) => refusalsOf(child, `${path}/${name}`)),
  ];
}
