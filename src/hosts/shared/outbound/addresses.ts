import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import type { Endpoint } from "./request.js";

const GLOBAL_IPV6 = ipaddr.parseCIDR("2000::/3");

export function isPublicAddress(address: string): boolean {
  const parsed = ipaddr.parse(address);
  return parsed.range() === "unicast" && (parsed.kind() === "ipv4" || parsed.match(GLOBAL_IPV6));
}

/** For a target that a caller chose, tells which of its addresses may be reached. Undefined means any. */
export function createAddressPolicy(
  allowPrivate: boolean | string[],
): (target: Endpoint) => ((address: string) => boolean) | undefined {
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

export const notPublic = (
  host: string,
  fix = `Use a public URL, or ask the owner to start the server with --allow-private ${host}.`,
): GrammarError => new GrammarError("forbidden", `${host} is not at a public address.`, fix);

/** A name, an address or a CIDR range, on one port or on all. */
export interface HostPattern {
  name?: string;
  range?: [ipaddr.IPv4 | ipaddr.IPv6, number];
  port?: number;
}

const HOST_AND_PORT = /^(?:\[(?<bracketed>.+)\]|(?<plain>[^:]+))(?::(?<port>\d{1,5}))?$/;
const HOST_NAME = /^[\w-]+(?:\.[\w-]+)*\.?$/;

export const canonicalName = (hostname: string): string => hostname.toLowerCase().replace(/\.$/, "");

export function parseHostPattern(text: string): HostPattern | undefined {
  if (ipaddr.isValidCIDR(text)) return { range: ipaddr.parseCIDR(text) };
  const parts = HOST_AND_PORT.exec(text)?.groups;
  const host = parts?.bracketed ?? parts?.plain ?? text;
  const port = parts?.port === undefined ? undefined : Number(parts.port);
  if (isIP(host)) return { range: [ipaddr.parse(host), isIP(host) === 4 ? 32 : 128], port };
  return HOST_NAME.test(host) ? { name: canonicalName(host), port } : undefined;
}

export const coversPort = (pattern: HostPattern, port: number): boolean => (pattern.port ?? port) === port;

export function coversAddress({ range }: HostPattern, address: string): boolean {
  if (!range || !isIP(address)) return false;
  const parsed = ipaddr.parse(address);
  return parsed.kind() === range[0].kind() && parsed.match(range);
}
