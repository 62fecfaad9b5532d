/** What OAuth adds to the token that a person gave a client. */
export interface GrantRecord {
  /** The token's id. */
  token: string;
  client_id: string;
  redirect_uri: string;
  /** The server's address when the person agreed. */
  audience: string;
  code_hash: string;
  code_challenge: string;
  code_expires_at: string;
  /** Of the start that all its refresh tokens share. Null until the code has been used. */
  family_hash: string | null;
}

declare module "../../kernel/store/schema.js" {
  interface Schema {
    grants: GrantRecord;
    refresh_secrets: { hash: string; token: string; expires_at: string };
  }
}
