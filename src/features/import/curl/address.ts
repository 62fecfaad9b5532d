import { isUrl } from "../../../util/url.js";
import { asTemplate, badCommand, hasMark, percentDecoded, percentEncoded } from "./credentials.js";
import type { Draft } from "./draft.js";
import type { CurlCommand } from "./options.js";

const PLACEHOLDER = /\{\{([\w.-]+)\}\}|\{([\w.-]+)\}|<([\w -]+)>|^:([A-Za-z_]\w*)$/;
const MOST_ADDRESS_CHARS = 8000;
const GLOB = /\{[^{}"]*,[^{}]*\}|\[\w+-\w+(?::\d+)?\]/;
/** Browsers write a backslash before these, so that curl does not take them for a pattern. */
const ESCAPED_GLOB = /\\([[\]{}])/g;
/** A webhook's address is its credential, which is the last segment. */
const WEBHOOK = /^\/(?:services\/T\w+\/B\w+|api\/webhooks\/\d+)\/[\w-]{20,}$/;

interface Address {
  origin: URL;
  user?: string;
  path: string;
  query: string;
}

export function addressOf({ urls, flags, uploadName }: CurlCommand, { notes }: Draft): Address {
  const [url] = urls;
  if (url === undefined || urls.length > 1) {
    throw badCommand(
      url === undefined
        ? "The command has no address."
        : `The command has ${urls.length} words that curl would take for addresses.`,
      "Give one address, and quote each value that holds a space.",
    );
  }
  const [, scheme, authority = "", path = "", query = ""] =
    /^(?:(\w+):\/\/)?([^/?#]*)([^?#]*)\??([^#]*)/.exec(url.trim()) ?? [];
  if (url.length > MOST_ADDRESS_CHARS)
    throw badCommand(`The address is longer than ${MOST_ADDRESS_CHARS} characters.`, "Shorten its values.");
  const at = authority.lastIndexOf("@");
  const globs = !flags.has("globoff");
  const unescaped = (text: string): string => (globs ? text.replace(ESCAPED_GLOB, "$1") : text);
  const origin = `${scheme ?? "http"}://${unescaped(authority.slice(at + 1))}`;
  if (!/^https?:\/\/[^{}<>$\\]+$/i.test(origin) || hasMark(origin) || !isUrl(origin)) {
    throw badCommand(
      "The address does not start with a fixed http or https host.",
      "Write the host in full, with no variable or placeholder, as in https://api.example.com/.",
    );
  }
  if (globs && GLOB.test(path.replace(ESCAPED_GLOB, "")))
    throw badCommand(
      "The address is a pattern for several requests.",
      "Write one, with {name} for a part that varies.",
    );
  if (globs && [GLOB, /\{.*\}/].some((glob) => glob.test(query.replace(ESCAPED_GLOB, ""))))
    notes.push("Braces and ranges in the query are sent as they are, as with --globoff.");
  if (!scheme) notes.push("The address has no scheme, so it is http, as for curl.");
  const user = at === -1 ? undefined : unescaped(authority.slice(0, at));
  // An escaped brace is text, so it must not be read as a placeholder.
  const plainPath =
    unescaped(globs ? path.replace(/\\([{}])/g, (_, brace) => percentEncoded(brace)) : path) || "/";
  return {
    origin: new URL(origin),
    user: user && (percentDecoded(user) ?? user),
    path: plainPath.endsWith("/") ? plainPath + percentEncoded(uploadName ?? "") : plainPath,
    query: unescaped(query),
  };
}

export function pathTemplate(path: string, draft: Draft): string {
  const slots = new Map<string, string>();
  const slotFor = (wireName: string): string => {
    const slot =
      slots.get(wireName) ?? draft.add({ wireName, place: "path", example: wireName, required: true });
    slots.set(wireName, slot);
    return slot;
  };
  const segments = path.split("/").map((segment, index, all) => {
    if (index === all.length - 1 && WEBHOOK.test(path))
      return asTemplate(draft.credentials.take("webhook", segment));
    // Splitting gives a text, then the pattern's four groups, and so on.
    return segment
      .split(PLACEHOLDER)
      .map((piece: string | undefined, at) => {
        if (!piece) return "";
        if (at % 5 > 0) return slotFor(piece);
        return asTemplate(draft.credentials.extractFrom(piece).replace(/[\s{}\\]/g, encodeURIComponent));
      })
      .join("");
  });
  return segments.join("/") || "/";
}
