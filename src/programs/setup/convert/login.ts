import type { EntryFields } from "./entry-fields.js";

/** What an entry says of the OAuth login to its server, by the options of `grammar login`. */
export type LoginTerms = Partial<
  Record<"client-id" | "scope" | "redirect-uri" | "authorization-url" | "token-url", string>
> & { hasSecret?: boolean };

export function loginTermsOf(
  { oauth, auth, scopes }: EntryFields,
  client: string | undefined,
  expand: (text: string) => string,
): LoginTerms | undefined {
  const given = { ...auth, ...(oauth || {}) };
  const port = given.callbackPort ?? given.callback_port;
  const [host, path] = [
    client === "claude-code" ? "localhost" : "127.0.0.1",
    client === "opencode" ? "mcp/oauth/callback" : "callback",
  ];
  const texts = Object.entries({
    "client-id": given.clientId ?? given.client_id ?? given.CLIENT_ID,
    scope: [given.scopes ?? given.scope ?? scopes ?? []].flat().join(" "),
    "redirect-uri": given.redirectUri ?? (port && `http://${host}:${port}/${path}`),
    "authorization-url": given.authorizationUrl,
    "token-url": given.tokenUrl,
  }).flatMap(([name, text]) => (text ? [[name, expand(text)]] : []));
  const hasSecret = (given.clientSecret ?? given.client_secret ?? given.CLIENT_SECRET) !== undefined;
  return texts.length > 0 ? { ...Object.fromEntries(texts), ...(hasSecret && { hasSecret }) } : undefined;
}

export const loginFlagsOf = ({ hasSecret, ...options }: LoginTerms = {}): string[] => [
  ...Object.entries(options).flatMap(([name, value]) => [`--${name}`, value]),
  ...(hasSecret ? ["--client-secret-stdin"] : []),
];

/** A login that was made as another client, or was given more than the entry asks for, is not the entry's. */
export function fitsLogin(
  login: { scope: string | null; client_id?: string },
  terms: LoginTerms = {},
): boolean {
  const wanted = terms.scope && [...terms.scope.split(/\s+/), "offline_access"];
  const isWithin = !wanted || login.scope?.split(/\s+/).every((scope) => wanted.includes(scope));
  return Boolean(isWithin) && (terms["client-id"] ?? login.client_id) === login.client_id;
}
