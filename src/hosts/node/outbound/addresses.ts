import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import ipaddr from "ipaddr.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { type Endpoint, endpointOf, type ProxyEndpoint, type Route } from "./route.js";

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

/** The proxy that the environment names for a target, by curl's rules. */
export function proxyFor(target: Endpoint, env: NodeJS.ProcessEnv): ProxyEndpoint | undefined {
  const read = (name: string) => (env[name.toLowerCase()] || env[name] || "").trim();
  const variable = target.secure ? "HTTPS_PROXY" : "HTTP_PROXY";
  const address = read(variable);
  if (!address) return undefined;
  const exemptions = read("NO_PROXY").split(/[\s,]+/);
  return exemptions.some((entry) => exempts(entry, target)) ? undefined : parseProxy(address, variable);
}

function exempts(entry: string, { hostname, port }: Endpoint): boolean {
  if (entry === "*") return true;
  const pattern = parseHostPattern(entry.replace(/^\*?\./, ""));
  if (!pattern || !coversPort(pattern, port)) return false;
  if (pattern.name === undefined) return coversAddress(pattern, hostname);
  return `.${canonicalName(hostname)}`.endsWith(`.${pattern.name}`);
}

function parseProxy(address: string, variable: string): ProxyEndpoint {
  const text = address.includes("://") ? address : `http://${address}`;
  if (!/^https?:/i.test(text) || !URL.canParse(text)) {
    // The value is left out, since it may hold a password.
    throw new GrammarError(
      "unavailable",
      `The server's ${variable} is not the URL of an HTTP or HTTPS proxy.`,
      `Ask the owner to set ${variable} to a URL such as http://proxy.example.com:3128, or to unset it.`,
    );
  }
  const url = new URL(text);
  const credentials = Buffer.from(percentDecode(`${url.username}:${url.password}`)).toString("base64");
  return {
    ...endpointOf(url),
    headers: url.username ? { "proxy-authorization": `Basic ${credentials}` } : {},
  };
}

/** A name, an address or a CIDR range, on one port or on all. */
export interface HostPattern {
  name?: string;
  range?: [ipaddr.IPv4 | ipaddr.IPv6, number];
  port?: number;
}

const HOST_AND_PORT = /^(?:\[(?<bracketed>.+)\]|(?<plain>[^:]+))(?::(?<port>\d{1,5}))?$/;
const HOST_NAME = /^[\w-]+(?:\.[\w-]+)*\.?$/;

const canonicalName = (hostname: string): string => hostname.toLowerCase().replace(/\.$/, "");

function parseHostPattern(text: string): HostPattern | undefined {
  if (ipaddr.isValidCIDR(text)) return { range: ipaddr.parseCIDR(text) };
  const parts = HOST_AND_PORT.exec(text)?.groups;
  const host = parts?.bracketed ?? parts?.plain ?? text;
  const port = parts?.port === undefined ? undefined : Number(parts.port);
  if (isIP(host)) return { range: [ipaddr.parse(host), isIP(host) === 4 ? 32 : 128], port };
  return HOST_NAME.test(host) ? { name: canonicalName(host), port } : undefined;
}

const coversPort = (pattern: HostPattern, port: number): boolean => (pattern.port ?? port) === port;

function coversAddress({ range }: HostPattern, address: string): boolean {
  if (!range || !isIP(address)) return false;
  const parsed = ipaddr.parse(address);
  return parsed.kind() === range[0].kind() && parsed.match(range);
}
