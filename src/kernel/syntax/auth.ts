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
