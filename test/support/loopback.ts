import { once } from "node:events";
import { createServer, type RequestListener, request } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { type AddressInfo, connect, type Server, type Socket } from "node:net";
import { onTestFinished } from "vitest";

// Servers that show what happens on the wire. Each lasts for one test.

type Certificate = { key: string; cert: string };

export async function listen(server: Server, scheme = "http") {
  const sockets: Socket[] = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  const { port } = server.address() as AddressInfo;
  return { port, host: `127.0.0.1:${port}`, url: `${scheme}://127.0.0.1:${port}`, sockets };
}

export const serve = (handler: RequestListener, certificate?: Certificate) =>
  certificate ? listen(createTlsServer(certificate, handler), "https") : listen(createServer(handler));

/** A forward proxy that sends everything to 127.0.0.1, whatever the host's name. */
export async function startProxy(options: { credentials?: string; certificate?: Certificate } = {}) {
  const { credentials, certificate } = options;
  const expected = credentials && `Basic ${btoa(credentials)}`;
  const seen: string[] = [];
  const server = certificate ? createTlsServer(certificate) : createServer();
  server.on("request", (incoming, outgoing) => {
    seen.push(`${incoming.method} ${incoming.url}`);
    const { "proxy-authorization": given, ...headers } = incoming.headers;
    if (given !== expected) return void outgoing.writeHead(407).end();
    const { port, pathname, search } = new URL(incoming.url ?? "");
    const onward = request({
      host: "127.0.0.1",
      port,
      path: pathname + search,
      method: incoming.method,
      headers,
    });
    onward.on("response", (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });
  server.on("connect", (incoming, socket) => {
    seen.push(`CONNECT ${incoming.url}`);
    if (incoming.headers["proxy-authorization"] !== expected)
      return void socket.end("HTTP/1.1 407 No\r\n\r\n");
    const port = Number(incoming.url?.split(":").at(-1));
    const onward = connect(port, "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    socket.on("close", () => onward.destroy());
    socket.pipe(onward.on("error", () => socket.destroy())).pipe(socket);
  });
  return { ...(await listen(server, certificate ? "https" : "http")), seen };
}
