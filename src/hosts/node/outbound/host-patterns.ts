import { isIP } from "node:net";
import ipaddr from "ipaddr.js";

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
