import { lookup } from "node:dns/promises";
import ipaddr from "ipaddr.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import {
  canonicalName,
  coversAddress,
  coversPort,
  type HostPattern,
  parseHostPattern,
} from "./host-patterns.js";
import type { Endpoint, Route } from "./route.js";

const GLOBAL_IPV6 = ipaddr.parseCIDR("2000::/3");

export function isPublicAddress(address: string): boolean {
  const parsed = ipaddr.parse(address);
  return parsed.range() === "unicast" && (parsed.kind() === "ipv4" || parsed.match(GLOBAL_IPV6));
}

/** For a target that a caller chose, tells which of its addresses may be reached. */
export function createAddressPolicy(
  allowPrivate: boolean | string[],
): (target: Endpoint) => Route["permits"] {
  if (allowPrivate === true) return () => undefined;
  const allowed = (allowPrivate || []).map(parseAllowed);
  return ({ hostname, port }) => {
    const patterns = allowed.filter((pattern) => coversPort(pattern, port));
    const isListed = (address: string) => patterns.some((pattern) => coversAddress(pattern, address));
    if (isListed(hostname) || patterns.some(({ name }) => name === canonicalName(hostname))) return undefined;
    return (address) => isPublicAddress(address) || isListed(address);
  };
}

function parseAllowed(text: string): HostPattern {
  const pattern = parseHostPattern(text.trim());
  if (pattern) return pattern;
  throw new GrammarError(
    "bad_request",
    `--allow-private cannot use ${quoted(text)}.`,
    "Give a host (wiki.internal), a host and port (localhost:3000) or a CIDR range (10.0.0.0/8).",
  );
}

export type Addresses = [{ address: string; family: number }, ...{ address: string; family: number }[]];

/** Resolves the name once. The connection must go to these addresses, as a second look-up may differ. */
export async function permittedAddresses(
  { hostname, host }: Endpoint,
  permits: (address: string) => boolean,
): Promise<Addresses> {
  const [first, ...rest] = (await lookup(hostname, { all: true })).filter(({ address }) => permits(address));
  if (first) return [first, ...rest];
  throw new GrammarError(
    "forbidden",
    `${host} is not at a public address.`,
    `Use a public URL, or ask the owner to start the server with --allow-private ${host}.`,
  );
}
