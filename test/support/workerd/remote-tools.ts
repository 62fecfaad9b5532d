import { once } from "node:events";
import { createServer } from "node:http";
import { z } from "zod";

/** A Worker cannot call a function in the test's process, so each `toolRow` becomes a tool of an MCP server there. */
export async function putAsRemoteTools(owner, rows, cleanUp) {
  const { getRequestListener } = await import("@hono/node-server");
  const { createMcpHandler, Server } = await import("@modelcontextprotocol/server");
  async function call({ params }, { mcpReq }) {
    const progress = (update) =>
      mcpReq.notify({
        method: "notifications/progress",
        params: { progressToken: params._meta?.progressToken, ...update },
      });
    const { run } = rows.find(({ key }) => key === params.name);
    const result = await run(params.arguments, { signal: mcpReq.signal, progress });
    return {
      content: [{ type: "text", text: typeof result === "string" ? result : JSON.stringify(result) }],
    };
  }
  const handler = createMcpHandler(() => {
    const server = new Server({ name: "rows", version: "1" }, { capabilities: { tools: {} } });
    server.setRequestHandler("tools/call", call);
    return server;
  });
  const listener = createServer(getRequestListener(handler.fetch, { overrideGlobalObjects: false }));
  await once(listener.listen(0, "127.0.0.1"), "listening");
  cleanUp(() => listener.close().closeAllConnections());
  for (const { key, args, timeoutMs } of rows) {
    await owner.putRow({
      key,
      type: "mcp",
      target: key,
      server: { url: `http://127.0.0.1:${listener.address().port}/mcp` },
      provider: "testing",
      effect: "read",
      content: "# WHAT: Do a thing for a test.\n",
      input_schema: z.toJSONSchema(z.object(args)),
      timeout_ms: timeoutMs,
    });
  }
}
