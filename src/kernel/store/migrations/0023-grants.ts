import type { Migration } from "./migration.js";

export const grants: Migration = () => [
  `create table grants (
    token text primary key,
    client_id text not null,
    redirect_uri text not null,
    audience text not null,
    code_hash text not null unique,
    code_challenge text not null,
    code_expires_at text not null,
    family_hash text unique
  )`,
  `create table access_secrets (
    hash text primary key,
    token text not null,
    audience text not null,
    expires_at text not null
  )`,
  "create index access_secrets_by_token on access_secrets (token, expires_at)",
  "create table refresh_secrets (hash text primary key, token text not null, expires_at text not null)",
  "create index refresh_secrets_by_token on refresh_secrets (token, expires_at)",
];
