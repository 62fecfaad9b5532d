import { GrammarError, quoted } from "../../kernel/errors.js";
import { isLoopback } from "../../util/loopback.js";

const ADDRESS = /^(?:\d{1,3}(?:\.\d{1,3}){3}|\[[\da-f:.]+\])$/;
const HOST_HEADER = /^([a-z0-9._-]+|\[[\da-f:.]+\])(?::\d{1,5})?$/;

export interface Exposure {
  /**
   * How requests arrive, which decides the hosts that they may name and says nothing about who sends them.
   * A `platform` passes on only the requests for the server's own names, and only over HTTPS.
   */
  via: "loopback" | "network" | "platform";
  publicUrl?: string;
  /** Further names under which it may be reached. */
  hostNames: string[];
}

/**
 * Refuses a request for a name that is not this server's, or from another site's page. Without it, any web
 * page could reach a local server by pointing its own name at 127.0.0.1. Returns the server's address as
 * this request knows it.
 */
export function createGuard({
  via,
  publicUrl,
  hostNames,
}: Exposure): (host: string, origin: string | undefined) => string {
  const published = publicUrl === undefined ? undefined : new URL(publicUrl);
  const names = new Set([...hostNames.map((name) => name.toLowerCase()), published?.hostname]);
  const answersTo = (name: string): boolean =>
    via === "platform" || isLoopback(name) || names.has(name) || (via === "network" && ADDRESS.test(name));
  return (hostHeader, origin) => {
    const host = hostHeader.toLowerCase();
    const [, name = ""] = HOST_HEADER.exec(host) ?? [];
    if (!answersTo(name)) {
      throw new GrammarError(
        "forbidden",
        `This server does not answer to the host ${quoted(host)}.`,
        "Use its own address, or ask the owner to set --public-url or --allow-host.",
      );
    }
    const own = `${via === "platform" ? "https" : "http"}://${host}`;
    if (origin !== undefined && ![own, `https://${host}`, published?.origin].includes(origin.toLowerCase())) {
      throw new GrammarError(
        "forbidden",
        `Pages from the origin ${quoted(origin)} may not call this server.`,
        "Call it from its own pages, or from a program that sends no Origin header.",
      );
    }
    return publicUrl ?? own;
  };
}
