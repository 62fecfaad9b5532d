import { isUrl } from "../../util/url.js";
import { GrammarError, quoted } from "../errors.js";

const DEFAULT_PORTS: Record<string, string> = { "http:": "80", "https:": "443" };

/** A secret's host as it is stored: `api.example.com`, `*.example.com` or `127.0.0.1:4010`. A pasted URL will do. */
export function normalHost(written: string): string {
  const [, wildcard = "", authority = ""] = /^(?:https?:\/\/)?(\*\.)?([^/?#]*)/i.exec(written.trim()) ?? [];
  if (!isUrl(`http://${authority}`) || /[*@,]/.test(authority)) {
    throw new GrammarError(
      "bad_arguments",
      `${quoted(written)} is not a host.`,
      "Write api.example.com, api.example.com:8443 or *.example.com.",
      { argument: "hosts" },
    );
  }
  return wildcard + new URL(`http://${authority}`).hostname + (/:\d+$/.exec(authority)?.[0] ?? "");
}

/** A host with no port stands for every port. */
export function hostMatches(host: string, url: URL): boolean {
  const actual = /:\d+$/.test(host)
    ? `${url.hostname}:${url.port || DEFAULT_PORTS[url.protocol]}`
    : url.hostname;
  return host.startsWith("*.") ? actual.endsWith(host.slice(1)) : actual === host;
}

/** The flag that lets a secret go to a URL's `host`, with its port. A shell would take an IPv6 address for a pattern. */
export const hostFlag = (host: string): string => `--host ${host.startsWith("[") ? `'${host}'` : host}`;
