import { GrammarError } from "../errors.js";
import { isJsonObject, tryParseJson } from "../json.js";
import { HEADER_NAME } from "./placement.js";
import { parseText, type Slot, slotsOfText, type TextTemplate } from "./template.js";

export type Credential =
  | { header: string; value: TextTemplate }
  | { query: string; value: TextTemplate }
  /** `user:password`, to be sent in base64. */
  | { basic: TextTemplate };

const VARIABLE = String.raw`\$?([A-Z][A-Z0-9_]{0,63})`;

const LOGIN = "oauth:";

export const loginSecret = (login: string): string => LOGIN + login;

/** The login that a secret's name stands for. Only `oauth:NAME` makes such a name: no `$NAME` can spell it. */
export const loginNamed = (secret: string): string | undefined =>
  secret.startsWith(LOGIN) ? secret.slice(LOGIN.length) : undefined;

/**
 * @reference format Credentials
 * A row's `auth` has one of these forms on each line. `$NAME` also works in its [template](#templates).
 *
 * | `auth` | Sends |
 * |---|---|
 * | `bearer:NAME` | `Authorization: Bearer …` |
 * | `oauth:NAME` | The same, with a [login](commands.md#login)'s access token. No other form reaches a login |
 * | `basic:NAME` | Basic authentication, from `user:password` or a key as the user name |
 * | `basic:USER:PASSWORD`, `basic:"api":PASSWORD` | The same from two vault names, or a literal user name and one |
 * | `headers:{"X-Key":"$NAME"}` | Any headers |
 * | `query:key=NAME` | A query parameter |
 *
 * A secret goes only to its hosts: `api.example.com` (any port), `api.example.com:8443` or `*.example.com`. A redirect
 * elsewhere, or from HTTPS to HTTP, drops the headers that hold it, and is refused if the address or body would. The
 * server cannot limit where an `exec` row's program sends one.
 *
 * **Redaction.** In results, errors and response headers, each secret that the call used becomes `[secret:NAME]`. So
 * does any other of 16 characters or more for that host, unless its name ends in a word such as `USER`, `EMAIL` or
 * `ID`. The search sees through nested percent, JSON and HTML escapes, hex, base64, wrapped lines, UTF-16 and letter
 * case, and finds the key within `Bot KEY`, or two thirds of a long one. A value under six characters is found only as
 * a whole word. Stock passwords such as `postgres`, one or two characters, `true`, `false`, `null` and a Basic user
 * name beside a password are left. An upstream that means to disclose its key can still encrypt it.
 */

/** Reads a row's `auth`. Forms that apply together go on separate lines. */
export function parseAuth(auth: string | null): Credential[] {
  return (auth ?? "")
    .split(/\n(?=[A-Za-z]+:)/)
    .map((form) => form.trim())
    .filter(Boolean)
    .flatMap(parseForm);
}

function parseForm(form: string): Credential[] {
  const colon = form.indexOf(":");
  const scheme = form.slice(0, colon).toLowerCase();
  const match = (pattern: string): string[] =>
    new RegExp(`^${pattern}$`).exec(form.slice(colon + 1).trim()) ?? [];
  if (scheme === "bearer") {
    const [, secret] = match(VARIABLE);
    if (secret) return [{ header: "authorization", value: ["Bearer ", { secret }] }];
  } else if (scheme === "oauth") {
    const [, login] = match(VARIABLE);
    if (login) return [{ header: "authorization", value: ["Bearer ", { secret: loginSecret(login) }] }];
  } else if (scheme === "basic") {
    const [, user, password] = match(`"([^":]*)":${VARIABLE}`);
    if (password) return [{ basic: [`${user}:`, { secret: password }] }];
    const [, first, second] = match(`${VARIABLE}(?::${VARIABLE})?`);
    if (first)
      return [{ basic: second ? [{ secret: first }, ":", { secret: second }] : [{ secret: first }] }];
  } else if (scheme === "query") {
    const [, query, secret] = match(`([^=]+)=${VARIABLE}`);
    if (query && secret) return [{ query, value: [{ secret }] }];
  } else if (scheme === "headers") {
    const headers = tryParseJson(form.slice(colon + 1));
    const entries = isJsonObject(headers) ? Object.entries(headers) : [];
    const credentials = entries.flatMap(([name, value]) =>
      HEADER_NAME.test(name) && typeof value === "string"
        ? { header: name.toLowerCase(), value: parseText(value) }
        : [],
    );
    if (entries.length > 0 && credentials.length === entries.length) return credentials;
  }
  // The text is not repeated: the usual mistake is to paste the key itself here.
  throw new GrammarError(
    "invalid_row",
    "auth is not in a form that this server reads.",
    'Write bearer:VAR, oauth:VAR, basic:VAR, basic:USER_VAR:PASS_VAR, headers:{"X-Key":"$VAR"} or query:name=VAR, ' +
      "where VAR is a vault name in upper case, never the key itself.",
    { field: "auth" },
  );
}

export function slotsOfCredential(credential: Credential): Slot[] {
  return slotsOfText("basic" in credential ? credential.basic : credential.value);
}
