import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import { getRequestListener } from "@hono/node-server";
import { createMcpHandler, WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/server";
import { serve } from "./loopback.js";
import { fullServer } from "./mcp-full-server.js";

const SCRIPT = fileURLToPath(new URL("mcp-full-server.js", import.meta.url));

/** Each way to reach the server of mcp-full-server.js. Each gives a row's `server`. */
export const FULL_UPSTREAMS = {
  process: (options = {}) => ({ command: process.execPath, args: [SCRIPT, JSON.stringify(options)] }),

  /** Behind a balancer that knows a session only by the cookie that it set. */
  async "2025-11-25"(options) {
    const sessions = new Map();
    const listener = getRequestListener(async (request) => {
      const pin = /\bpin=([\w-]+)/.exec(request.headers.get("cookie") ?? "")?.[1];
      if (request.headers.has("mcp-session-id") || pin)
        return sessions.get(pin)?.handleRequest(request) ?? new Response("", { status: 404 });
      const id = randomUUID();
      const transport = new WebStandardStreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
      sessions.set(id, transport);
      await fullServer(options).connect(transport);
      const response = await transport.handleRequest(request);
      response.headers.append("set-cookie", "other=1; Expires=Wed, 01 Jan 2200 00:00:00 GMT");
      response.headers.append("set-cookie", `pin=${id}; Path=/; HttpOnly`);
      return response;
    });
    return { url: `${(await serve(listener)).url}/mcp` };
  },

  async "2026-07-28"(options) {
    const onTouch = (uri) => (uri ? handler.notify.resourceUpdated(uri) : handler.notify.resourcesChanged());
    const handler = createMcpHandler(() => fullServer({ ...options, onTouch }), { legacy: "reject" });
    return { url: `${(await serve(getRequestListener((request) => handler.fetch(request)))).url}/mcp` };
  },
};
