import { subscribe } from "node:diagnostics_channel";
import { running } from "./running.js";

// Cloudflare tells a Worker at once that its caller has left. Local workerd takes a plain close for a half-close,
// and notices only a reset. So this process hangs up on workerd with one.
subscribe("net.client.socket", ({ socket }) => {
  const { destroy } = socket;
  socket.destroy = (...args) => {
    const isToWorkerd = [...running.values()].includes(`http://127.0.0.1:${socket.remotePort}`);
    // What `resetAndDestroy` sets, which would drop the error.
    if (isToWorkerd && socket.readyState === "open") socket.resetAndClosing = true;
    return destroy.apply(socket, args);
  };
});
