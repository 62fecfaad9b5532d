import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/**
 * A loopback API that keeps what it receives. The handler gets `{method, url, headers, body, bytes}` and Node's
 * response. A value that it returns is sent as JSON; otherwise it answers by itself.
 */
export async function startUpstream(handler = () => ({ done: true }), cleanUp = onTestFinished) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const bytes = await buffer(incoming).catch(() => Buffer.alloc(0));
    const request = {
      method: incoming.method,
      url: incoming.url,
      headers: incoming.headers,
      body: bytes.toString(),
      bytes,
    };
    requests.push(request);
    const value = await handler(request, response);
    if (value === undefined || value === response) return;
    response.setHeader("content-type", "application/json").end(JSON.stringify(value));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  cleanUp(() => {
    server.close().closeAllConnections();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, port: server.address().port, requests, server };
}
