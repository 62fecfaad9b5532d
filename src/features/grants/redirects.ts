// Where a client may have its answer sent.

import { quoted } from "../../kernel/errors.js";
import { isLoopback } from "../../util/loopback.js";
import { isUrl, parseUrl } from "../../util/url.js";
import { oauthError } from "./protocol.js";

const LONGEST = 1000;

/** A browser acts on these itself, or hands them to something other than the app that asked. */
const NOT_APPS =
  /^(?:javascript|vbscript|data|blob|file|filesystem|about|view-source|jar|resource|intent|ftps?|sftp|smb|wss?|mailto|tel|sms|search(?:-ms)?|ms-.*|(?:chrome|moz|safari|edge|microsoft-edge)(?:-.*)?):$/;

export type Destination = "site" | "device" | "app";

/** Throws unless the address is a site's over HTTPS, a program's on the person's device, or an app's own scheme. */
export function destinationOf(address: string): Destination {
  // Printable ASCII, less the fragment's # and the backslash, which parsers read differently.
  const isPlain = address.length <= LONGEST && /^[a-z][a-z0-9+.-]*:\/[!"$-[\]-~]*$/i.test(address);
  if (isPlain && isUrl(address)) {
    const { protocol, hostname, username, password } = new URL(address);
    if (!username && !password) {
      if (/^https?:$/.test(protocol) && isLoopback(hostname)) return "device";
      if (protocol === "https:") return "site";
      if (protocol !== "http:" && !NOT_APPS.test(protocol)) return "app";
    }
  }
  throw oauthError(
    "invalid_redirect_uri",
    `The answer cannot be sent to ${quoted(address)}.`,
    "A client's redirect address is https, http on localhost, or its app's own scheme, with no password or fragment.",
  );
}

/** A program takes whichever port is free, so on loopback the port does not count (RFC 8252). */
function comparable(address: string): string {
  const url = parseUrl(address);
  if (url?.protocol !== "http:" || !isLoopback(url.hostname)) return address;
  url.port = "";
  return url.href;
}

export const isAmong = (registered: string[], address: string): boolean =>
  registered.map(comparable).includes(comparable(address));
