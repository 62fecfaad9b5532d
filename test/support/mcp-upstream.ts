import { randomUUID } from "node:crypto";
import { text as readText } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { getRequestListener } from "@hono/node-server";
import { createMcpHandler, Server } from "@modelcontextprotocol/server";
import { serve } from "./loopback.js";
import { joinMachine, machineNamed } from "./machine.js";
import { newState, receive, text, tool } from "./mcp-upstream-peer.js";
import { block } from "./server.js";
import { onWorkerd } from "./storage.js";

export { text, tool };

const SCRIPT = fileURLToPath(new URL("mcp-upstream-stdio.js", import.meta.url));

/** A row's `server` for the mock as a process. Its options are in mcp-upstream-stdio.js and `newState`. */
export const stdioUpstream = (options = {}, { env, ...more } = {}) => ({
  command: process.execPath,
  args: [SCRIPT],
  env: { MOCK: JSON.stringify(options).replaceAll("$", "$$$$"), ...env },
  ...more,
});

/**
 * The mock on loopback, over Streamable HTTP at `server`, and over the older SSE transport at `sseServer`.
 * `state` can be changed as it runs. `accepts` sees each request's headers, and a false answer gets 401.
 */
export async function httpUpstream({
  json = false,
  lostStatus = 404,
  accepts = () => true,
  ...options
} = {}) {
  const state = newState(options);
  const sessions = new Map();
  const requests = [];
  const event = (line) => `event: message\r\ndata: ${line}\r\n\r\n`;
  const openStream = (response, headers) =>
    response.writeHead(200, { "content-type": "text/event-stream", ...headers });
  const newSession = () => {
    const session = { id: randomUUID() };
    sessions.set(session.id, session);
    return session;
  };

  const { url, sockets } = await serve(async (request, response) => {
    const { method, headers } = request;
    const { pathname, searchParams } = new URL(request.url, url);
    const body = await readText(request);
    requests.push({ method, url: request.url, headers, body, isClosed: () => response.destroyed });
    if (!(await accepts(headers))) return response.writeHead(401).end("Who are you?");
    if (pathname === "/events") {
      if (method !== "GET") return response.writeHead(405).end();
      const session = Object.assign(newSession(), { stream: openStream(response) });
      return response.write(`event: endpoint\ndata: /messages?id=${session.id}\n\n`);
    }
    const opens = pathname === "/mcp" && body.includes('"initialize"');
    const session = opens ? newSession() : sessions.get(searchParams.get("id") ?? headers["mcp-session-id"]);
    if (!session) return response.writeHead(lostStatus).end("Some words that no client should match on.");
    if (method === "DELETE") return response.end(`${sessions.delete(session.id)}`);
    if (method === "GET") {
      session.stream = openStream(response).on("close", () => Object.assign(session, { stream: undefined }));
      return response.flushHeaders();
    }
    if (pathname === "/messages" || JSON.parse(body).id === undefined) {
      response.writeHead(202).end();
      return receive(state, session, body, {
        send: (line) => session.stream.write(event(line)),
        drop: () => session.stream.destroy(),
      });
    }
    const named = { "mcp-session-id": session.id };
    if (json) response.writeHead(200, { "content-type": "application/json", ...named });
    else openStream(response, named).flushHeaders();
    await receive(state, session, body, {
      send: (line) => response.write(json ? line : event(line)),
      drop: () => response.destroy(),
    });
    response.end();
  });

  return {
    server: { url: `${url}/mcp` },
    sseServer: { url: `${url}/events` },
    state,
    sessions,
    requests,
    openStreams: () => [...sessions.values()].filter(({ stream }) => stream).length,
    expireSessions: () => sessions.clear(),
    restart() {
      sessions.clear();
      for (const socket of sockets) socket.destroy();
    },
    /** Sends a change notice on every open stream, and says how many that was. */
    notifyChanged: () =>
      [...sessions.values()].filter(({ stream }) =>
        stream?.write(event('{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}')),
      ).length,
  };
}

/** The official server on loopback, speaking only 2026-07-28. `call` answers every tool. */
export async function newRevisionUpstream({
  tools = [tool("echo")],
  call = ({ params }) => text(params.arguments),
} = {}) {
  const state = { tools };
  const requests = [];
  const handler = createMcpHandler(
    () => {
      const server = new Server(
        { name: "mock", version: "1" },
        { capabilities: { tools: { listChanged: true } } },
      );
      server.setRequestHandler("tools/list", () => ({ tools: state.tools }));
      server.setRequestHandler("tools/call", call);
      return server;
    },
    { legacy: "reject" },
  );
  const { url } = await serve(
    getRequestListener((request) => {
      requests.push(Object.fromEntries(request.headers));
      return handler.fetch(request);
    }),
  );
  return {
    server: { url: `${url}/mcp` },
    state,
    requests,
    notifyChanged: () => handler.notify.toolsChanged(),
  };
}

/** A Worker starts no process, so there a program runs on a machine, which joins on first use. Gives its field. */
export async function placeOf(owner, server?, cleanUp?) {
  if (!onWorkerd || server?.url) return {};
  if (!(await machineNamed(owner))) await joinMachine(owner, [], { cleanUp });
  return { machine: "laptop" };
}

/** Writes a row PREFIX_TOOL for each of a mock's tools, taking any named arguments. */
export async function putToolRows(owner, prefix, server, tools, more = {}) {
  const place = more.machine ? {} : await placeOf(owner, server);
  for (const target of tools) {
    await owner.putRow({
      key: `${prefix}_${target.toUpperCase()}`,
      type: "mcp",
      target,
      server,
      ...place,
      provider: prefix.toLowerCase(),
      content: block({}),
      input_schema: { type: "object", additionalProperties: true },
      ...more,
    });
  }
}
