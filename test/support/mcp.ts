import { fileURLToPath } from "node:url";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { onTestFinished } from "vitest";

export const CLI = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

/** The last revision that opens with `initialize`, and the first that does not. */
export const REVISIONS = ["2025-11-25", "2026-07-28"];

async function connect(transport, revision = REVISIONS[0]) {
  const options =
    revision >= "2026"
      ? { versionNegotiation: { mode: { pin: revision } } }
      : { supportedProtocolVersions: [revision] };
  const client = new Client({ name: "test", version: "1" }, options);
  onTestFinished(() => client.close());
  await client.connect(transport);
  return client;
}

/** The official client over HTTP: the owner's, unless `headers` say otherwise. `query` is text or an object. */
export function connectMcp(server, { headers, query, revision } = {}) {
  const url = new URL("/api/mcp", server.url);
  url.search = new URLSearchParams(query).toString();
  const requestInit = { headers: headers ?? { authorization: `Bearer ${server.ownerKey}` } };
  return connect(new StreamableHTTPClientTransport(url, { requestInit }), revision);
}

/** The official client over `grammar mcp`, as built in dist. */
export function connectMcpStdio(server, { revision } = {}) {
  const env = { GRAMMAR_URL: server.url, TERMINAL_KEY: server.ownerKey };
  return connect(new StdioClientTransport({ command: process.execPath, args: [CLI, "mcp"], env }), revision);
}
