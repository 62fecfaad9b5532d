// Stands in for Cloudflare's network around the Worker: it routes any name, and no request leaves loopback.
import front, { Server as Deployed } from "./worker.js";

const deployed = ({ PUBLIC_NETWORK, ...environment }) => environment;

const realFetch = globalThis.fetch;
globalThis.fetch = async (request) => {
  const { hostname } = new URL(request.url);
  if (hostname === "127.0.0.1") return realFetch(request);
  if (hostname === "spent.test") throw new Error("Too many subrequests by single Worker invocation.");
  if (hostname === "missing.test")
    return new Response("error code: 1016", { status: 530, headers: { server: "cloudflare" } });
  return Response.json({ reached: hostname });
};

export class Server extends Deployed {
  constructor(state, environment) {
    super(state, deployed(environment));
  }
}

export default {
  fetch(request, environment) {
    const { host, pathname, search } = new URL(request.url);
    const url = new URL(pathname + search, request.headers.get("x-edge-origin") ?? `https://${host}`);
    const routed = new Request(url, request);
    routed.headers.set("host", url.host);
    routed.headers.set("cf-connecting-ip", request.headers.get("x-edge-visitor") ?? "192.0.2.1");
    const failure = request.headers.get("x-edge-failure");
    const broken = { getByName: () => ({ fetch: () => Promise.reject(new Error(failure)) }) };
    return front.fetch(routed, { ...deployed(environment), ...(failure && { SERVER: broken }) });
  },
};
