import { lookup } from "node:dns/promises";
import { unescape as percentDecode } from "node:querystring";
import { GrammarError } from "../../../kernel/errors.js";
import { isUrl } from "../../../util/url.js";
import {
  canonicalName,
  coversAddress,
  coversPort,
  notPublic,
  parseHostPattern,
} from "../../shared/outbound/addresses.js";
import { type Endpoint, endpointOf } from "../../shared/outbound/request.js";
import type { ProxyEndpoint } from "./route.js";

export type Addresses = [{ address: string; family: number }, ...{ address: string; family: number }[]];

/** Resolves the name once. The connection must go to these addresses, as a second look-up may differ. */
export async function permittedAddresses(
  { hostname, host }: Endpoint,
  permits: (address: string) => boolean,
): Promise<Addresses> {
  const [first, ...rest] = (await lookup(hostname, { all: true })).filter(({ address }) => permits(address));
  if (first) return [first, ...rest];
  throw notPublic(host);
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
  if (!/^https?:/i.test(text) || !isUrl(text)) {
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
