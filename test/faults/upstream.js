import { once } from "node:events";
import { createServer } from "node:http";

/** A loopback API at `/MANNER/ID` that answers, hangs, drops the connection or cuts its answer short. */
export async function startUnreliableUpstream() {
  const timesSeen = new Map();
  const server = createServer((request, response) => {
    const [, manner, id] = request.url.split("/");
    timesSeen.set(id, (timesSeen.get(id) ?? 0) + 1);
    if (manner === "answer") response.end("done");
    if (manner === "drop") request.socket.destroy();
    if (manner === "cut")
      response.writeHead(200, { "content-length": 99 }).write("do", () => response.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  return { url, timesSeen, close: () => server.close().closeAllConnections() };
}

export const upstreamRow = (key, upstream, timeout_ms = 500) => ({
  key,
  type: "http",
  target: `POST ${upstream.url}/$1/$2`,
  timeout_ms,
  content:
    "# WHAT: Call the harness's upstream.\n# ARGS: $1 = manner - how it behaves\n#   $2 = id - names the request\n",
});
