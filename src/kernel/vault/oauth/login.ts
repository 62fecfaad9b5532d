/** What the owner asked for. It is kept, so that the name alone is enough to log in again. */
export type LoginRequest = {
  resource?: string;
  issuer?: string;
  authorization_url?: string;
  token_url?: string;
  client_id?: string;
  client_secret?: string;
  client_auth?: "basic" | "post";
  client_credentials?: boolean;
  scope?: string;
  hosts?: string[];
  redirect_uri?: string;
};

export type OAuthClient = { client_id: string; client_secret?: string; token_endpoint_auth_method?: string };

/** Where and as whom tokens are asked for. */
export type ProviderSettings = {
  request: LoginRequest;
  /** The host names that the owner wrote. Every other one came from a document. */
  ownersHosts: string[];
  tokenUrl: string;
  revocationUrl?: string;
  client: OAuthClient;
  resource?: string;
  scope?: string;
};

export type Tokens = {
  /** Changes with each refresh, even where the provider repeats its access token. */
  version: string;
  access: string;
  refresh?: string;
  /** In milliseconds since 1970. Both are absent when the provider names no lifetime. */
  refreshAt?: number;
  expiresAt?: number;
};

/** What is sealed in the vault under `oauth:NAME`. */
export type Login = ProviderSettings & {
  /** Stays the same across refreshes. */
  id: string;
  /** Absent once the provider has refused the grant. */
  tokens?: Tokens;
  /** The one process that may use the refresh token, and until when. */
  claim?: { id: string; until: number; node?: string };
};

export const hasPassed = (time = Number.POSITIVE_INFINITY): boolean => time <= Date.now();

export const canRefresh = ({ request, tokens }: Login): boolean =>
  tokens !== undefined && (request.client_credentials === true || tokens.refresh !== undefined);

export const hasEnded = (login: Login): boolean =>
  !login.tokens || (hasPassed(login.tokens.expiresAt) && !canRefresh(login));
