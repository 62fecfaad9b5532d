import { once } from "node:events";
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream";

/**
 * One address for the servers, like a load balancer's. It leads to one server until that dies, and a connection waits
 * while none is up. A kill cuts the connections that are open.
 */
export async function startFront(client) {
  const sockets = new Set();
  const listener = createServer({ noDelay: true }, async (near) => {
    sockets.add(near);
    near.on("error", () => {}).on("close", () => sockets.delete(near));
    if (!front.server?.url) {
      const server = await client.anyServer();
      if (!front.server?.url) front.server = server;
    }
    if (!front.server?.url) return near.destroy();
    const far = connect({ host: "127.0.0.1", port: new URL(front.server.url).port, noDelay: true });
    pipeline(near, far, near, () => far.destroy());
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const front = {
    url: `http://127.0.0.1:${listener.address().port}`,
    server: undefined,
    close() {
      listener.close();
      for (const socket of sockets) socket.destroy();
    },
  };
  return front;
}
