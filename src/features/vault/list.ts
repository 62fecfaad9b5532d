import { sql } from "kysely";
import { parseStored } from "../../kernel/json.js";
import { byBytes, countOf } from "../../kernel/store/paging.js";
import type { Database } from "../../kernel/store/store.js";
import { loginNamed, loginSecret } from "../../kernel/syntax/auth.js";
import { hasEnded, type Login } from "../../kernel/vault/oauth/login.js";
import type { Logins } from "../../kernel/vault/oauth/logins.js";

export type VaultEntry = { name: string; hosts: string[]; updated_at: string; login?: LoginView };

type LoginView = {
  grant: "client_credentials" | "authorization_code";
  provider: string;
  scope: string | null;
  ended: boolean;
  redirect_uri?: string;
};

type Wanted = { limit?: number; cursor?: string; name?: string };

/** Secrets and logins together, in the order of the names that rows give them. */
export async function listSecrets(
  db: Database,
  logins: Logins,
  { limit, cursor = "", name }: Wanted,
): Promise<{ total: number; secrets: VaultEntry[]; next: string | null }> {
  const shownName = byBytes(db, sql<string>`replace(name, ${loginSecret("")}, '')`);
  let matching = db.selectFrom("vault").select(["name", "hosts", "updated_at"]);
  if (name) matching = matching.where("name", "in", [name, loginSecret(name)]);
  const remaining = matching.where(shownName, ">", cursor).orderBy(shownName);
  const records = await (limit ? remaining.limit(limit + 1) : remaining).execute();
  const secrets = await Promise.all(
    records.slice(0, limit).map(async (record) => {
      const loginName = loginNamed(record.name);
      const login = loginName && (await logins.find(loginName));
      const shown = { name: loginName ?? record.name, hosts: parseStored<string[]>(record.hosts) };
      return { ...record, ...shown, login: login ? viewOf(login) : undefined };
    }),
  );
  const next = records.length > secrets.length ? (secrets.at(-1)?.name ?? null) : null;
  return { total: await countOf(db, matching), secrets, next };
}

function viewOf(login: Login): LoginView {
  const { client_credentials, client_id, redirect_uri } = login.request;
  return {
    grant: client_credentials ? "client_credentials" : "authorization_code",
    provider: new URL(login.tokenUrl).host,
    scope: login.scope ?? null,
    ended: hasEnded(login),
    // A client that the owner registered must come back to the same address next time.
    redirect_uri: client_id && redirect_uri,
  };
}
