import { isIP } from "node:net";
import type { HttpBindings } from "@hono/node-server";

const WITH_PORT = /^(?:\[(.+)\](?::\d+)?|([\d.]+):\d+)$/;

const incomingOf = (bindings: unknown): HttpBindings["incoming"] | undefined =>
  (bindings as HttpBindings | undefined)?.incoming;
const peerOf = (bindings: unknown): string => incomingOf(bindings)?.socket.remoteAddress ?? "local";

/** Finds whom a request comes from. Each trusted proxy is believed about the one hop before it, and no further. */
export async function createAddressOf(trustProxy: string[]): Promise<(bindings: unknown) => string> {
  if (trustProxy.length === 0) return peerOf;
  const { default: ipaddr } = await import("ipaddr.js");
  const ranges = trustProxy.map((text) =>
    ipaddr.parseCIDR(text.includes("/") ? text : `${text}/${isIP(text) === 4 ? 32 : 128}`),
  );
  const parse = (text: string): ReturnType<typeof ipaddr.process> | undefined => {
    const bare = text.trim().replace(WITH_PORT, "$1$2");
    return isIP(bare) && ipaddr.isValid(bare) ? ipaddr.process(bare) : undefined;
  };
  const isTrusted = (address: ReturnType<typeof ipaddr.process>): boolean =>
    ranges.some((range) => address.kind() === range[0].kind() && address.match(range));
  return (bindings) => {
    let client = parse(peerOf(bindings));
    if (!client) return peerOf(bindings);
    const hops = String(incomingOf(bindings)?.headers["x-forwarded-for"] ?? "").split(",");
    while (isTrusted(client)) {
      const earlier = parse(hops.pop() ?? "");
      if (!earlier) break;
      client = earlier;
    }
    return client.toString();
  };
}
