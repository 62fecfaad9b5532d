import { FRAMING_HEADER, HEADER_NAME, HEADER_VALUE } from "../../../kernel/syntax/placement.js";
import {
  asTemplate,
  badCommand,
  type Credentials,
  hasMark,
  isCredentialName,
  isPlaceholder,
  MARK,
  markedName,
} from "./credentials.js";
import type { Draft } from "./draft.js";
import type { CurlCommand } from "./options.js";

const CONDITION = /^if-(?:(?:none-)?match|(?:un)?modified-since|range)$/;
const WRITE_GUARD = /^if-(?:match|unmodified-since)$/;

/** The headers by their names in lower case. One that the command takes away is undefined. */
export function headersOf({ headers, impliedHeaders }: CurlCommand): Map<string, string | undefined> {
  const given = new Map<string, string | undefined>();
  for (const [index, header] of headers.entries()) {
    const [, written = "", sign, text = ""] = /^([^:;]*)(:|;$)(.*)$/s.exec(header.trim()) ?? [];
    const name = written.trim().toLowerCase();
    if (!HEADER_NAME.test(name))
      throw badCommand(`Header ${index + 1} is not a name and a value.`, "Write it as -H 'Name: value'.");
    const values = [given.get(name), sign === ":" ? text.trim() || undefined : ""].filter(
      (value) => value !== undefined,
    );
    given.set(name, values.length > 0 ? values.join(name === "cookie" ? "; " : ", ") : undefined);
  }
  return new Map([...impliedHeaders, ...given]);
}

/** Drops the conditional headers that a browser adds for its cache. A row has no cache, and would get an empty 304. */
export function dropCacheConditions(
  headers: Map<string, string | undefined>,
  method: string,
  { notes }: Draft,
): void {
  const reads = ["GET", "HEAD", "QUERY"].includes(method);
  for (const [name, text] of headers) {
    // On a write these headers prevent a lost update, so they stay.
    const isGuard = WRITE_GUARD.test(name) || (name === "if-none-match" && text === "*");
    if (!CONDITION.test(name) || (isGuard && !reads)) continue;
    headers.delete(name);
    notes.push(`The header ${name} was left out: it names a cached copy, which a row does not have.`);
  }
}

/** Splits the headers into the row's `auth` and those that it sends as they are. */
export function placeHeaders(
  headers: Map<string, string | undefined>,
  user: string | undefined,
  host: string,
  draft: Draft,
): { auth: string | null; fixed: Record<string, string> } {
  const { credentials } = draft;
  const forms = user !== undefined && !headers.has("authorization") ? [basicForm(user, credentials)] : [];
  const [fixed, secret]: [[string, string][], [string, string][]] = [[], []];
  for (const [name, text] of headers) {
    if (name === "host" && text?.toLowerCase() !== host)
      throw badCommand(
        "A Host header that differs from the address cannot be kept in a row.",
        "Put that host in the address.",
      );
    // The server frames the request itself, and asks only for encodings that it can read.
    if (text === undefined || FRAMING_HEADER.test(name) || name === "accept-encoding") continue;
    if (!HEADER_VALUE.test(text.replace(MARK, "")))
      throw badCommand(
        `The header ${name} holds characters that a header cannot.`,
        "Remove or percent-encode them.",
      );
    const required = WRITE_GUARD.test(name) && text !== "*";
    if ((required || /idempotency/.test(name)) && !hasMark(text)) {
      // It becomes an argument. With a fixed value, the upstream would treat every call as a repeat, or refuse
      // it as stale.
      draft.add({ wireName: name, place: "header", example: text, required, keywords: { "x-in": "header" } });
      continue;
    }
    const pair = name === "authorization" ? basicPairIn(text) : undefined;
    const value = pair === undefined ? withoutCredentials(name, text, credentials) : "";
    const bearer =
      name === "authorization" && value.startsWith("Bearer ") && markedName(value.slice("Bearer ".length));
    if (pair !== undefined) forms.push(basicForm(pair, credentials));
    else if (bearer) forms.push(`bearer:${bearer}`);
    else if (hasMark(value)) secret.push([name, asTemplate(value)]);
    else fixed.push([name, value]);
  }
  if (secret.length > 0) forms.push(`headers:${JSON.stringify(Object.fromEntries(secret))}`);
  return { auth: forms.join("\n") || null, fixed: Object.fromEntries(fixed) };
}

function withoutCredentials(name: string, text: string, credentials: Credentials): string {
  if (name === "cookie" && hasMark(text))
    return text.replace(/=([^;]+)/g, (_, value: string) => `=${credentials.take("cookie", value.trim())}`);
  if (!isCredentialName(name)) return credentials.extractFrom(text);
  const [, scheme = "", value = text] =
    (/authorization$/.test(name) ? /^([A-Za-z][\w-]{0,19} +)(.+)$/ : /^(Bearer +)(.+)$/i).exec(text) ?? [];
  return scheme + credentials.take(name === "authorization" ? "token" : name, value);
}

/** The `user:password` of a Basic header, so that an echo of the password alone is redacted too. */
function basicPairIn(header: string): string | undefined {
  const encoded = /^Basic (\S+)$/.exec(header)?.[1] ?? "";
  const pair = Buffer.from(encoded, "base64").toString();
  return /^[!-~]*:[!-~]*$/.test(pair) && Buffer.from(pair).toString("base64") === encoded ? pair : undefined;
}

function basicForm(pair: string, credentials: Credentials): string {
  // Without a colon curl asks for the password, unless a variable brings both.
  const [, user = "", password = isPlaceholder(pair) ? "" : "<password>"] =
    /^([^:]*)(?::(.*))?$/s.exec(pair) ?? [];
  const parts =
    isPlaceholder(user) || isPlaceholder(password)
      ? [credentials.take("user", user), ...(password === "" ? [] : [credentials.take("password", password)])]
      : [credentials.take("login", pair)];
  const names = parts.map((part) => (part === "" ? '""' : markedName(part)));
  if (names.every(Boolean)) return `basic:${names.join(":")}`;
  throw badCommand(
    "--user joins a variable to other text.",
    "Write each side of the colon as text or as one $NAME.",
  );
}
