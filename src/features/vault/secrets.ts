import { sql } from "kysely";
import { z } from "zod";
import { Change, capability } from "../../kernel/capability.js";
import { GrammarError } from "../../kernel/errors.js";
import { parseStored } from "../../kernel/json.js";
import type { Signer } from "../../kernel/ledger/signer.js";
import { VAULT_NAME_PATTERN } from "../../kernel/row.js";
import { expectDependents, expectedDependents } from "../../kernel/rows/dependents.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { byBytes, countOf } from "../../kernel/store/queries.js";
import type { Database } from "../../kernel/store/store.js";
import { loginNamed, loginSecret } from "../../kernel/syntax/auth.js";
import { normalHost } from "../../kernel/vault/hosts.js";
import { hasEnded, type Login } from "../../kernel/vault/oauth/login.js";
import type { Logins } from "../../kernel/vault/oauth/logins.js";
import type { Vault } from "../../kernel/vault/vault.js";

export const vaultName = z
  .string()
  .regex(VAULT_NAME_PATTERN, "use upper-case letters, digits and underscores")
  .describe("the vault name, as rows write it");

// A name is a plain secret or a login, never both, and neither silently replaces the other.

export const requireNotSecret = (db: Database, name: string): Promise<void> =>
  requireAbsent(db, name, name, "a plain secret");

const requireNotLogin = (db: Database, name: string): Promise<void> =>
  requireAbsent(db, loginSecret(name), name, "an OAuth login");

async function requireAbsent(db: Database, stored: string, name: string, kind: string): Promise<void> {
  if (await db.selectFrom("vault").select("name").where("name", "=", stored).executeTakeFirst()) {
    throw new GrammarError(
      "exists",
      `The vault's ${name} is ${kind}.`,
      `Use another name, or first run: grammar vault delete ${name}`,
    );
  }
}

const MAX_SECRET_CHARS = 8192;

export function vaultCapabilities(directory: Directory, vault: Vault, logins: Logins, signer: Signer) {
  return [
    /**
     * @reference row VAULT_SET
     * A value has up to 8,192 characters, and space around a single line is dropped. It is encrypted with AES-256-GCM
     * under the vault key, which is outside the database. A name is either a secret or a login. See
     * [Credentials](formats.md#credentials).
     */
    capability({
      key: "VAULT_SET",
      what: "Store a secret, encrypted, with the hosts that it may be sent to.",
      whenToUse: "a row needs an API key or password that the vault lacks.",
      args: {
        name: vaultName,
        value: z
          .string()
          .regex(/\S/, "it is blank")
          .max(MAX_SECRET_CHARS)
          .describe("the secret, which can never be read back"),
        hosts: z
          .array(z.string())
          .max(100)
          .optional()
          .describe(
            "where it may go; left out, it keeps its hosts; with [], only into exec rows' environments",
          ),
      },
      example: 'EXAMPLE_KEY|not-a-real-key|["api.example.com"]',
      tests: ["the name and its hosts.", "expect name != null"],
      effect: "write",
      ontology: "secrets",
      sensitive: true,
      secret: ["value"],
      routes: ["PUT /api/vault/:name"],
      largeBody: true,
      run({ name, value, hosts: written }) {
        const given = written && [...new Set(written.map(normalHost))];
        return new Change(async ({ db }) => {
          await vault.excludeWriters(db);
          // Only hosts that were sealed with the old value carry over, and not any that were written beside it.
          const hosts = given ?? (await vault.find([name], db))[0]?.hosts ?? [];
          // Space around a pasted key is never part of it, but a file of several lines keeps its own.
          await vault.put(db, { name, value: value.trim().includes("\n") ? value : value.trim(), hosts });
          await requireNotLogin(db, name);
          return { name, hosts };
        });
      },
    }),
    capability({
      key: "VAULT_LIST",
      what: "List the vault's names and their hosts, without values.",
      whenToUse: "you want to know which secrets are set.",
      args: {
        limit: z.int().min(1).max(1000).optional().describe("how many on a page; by default, all"),
        cursor: z.string().optional().describe("the next of the previous page"),
        name: z.string().optional().describe("only this name"),
      },
      example: "",
      tests: ["the names.", "expect type(secrets) == 'array'"],
      effect: "read",
      ontology: "secrets",
      sensitive: true,
      routes: ["GET /api/vault"],
      run: (wanted) => listSecrets(directory.store.db, logins, wanted),
    }),
    capability({
      key: "VAULT_DELETE",
      what: "Remove a secret or an OAuth login from the vault.",
      whenToUse: "a key is no longer needed, or has leaked.",
      args: {
        name: vaultName,
        expected_updated_at: z
          .string()
          .optional()
          .describe("its updated_at in VAULT_LIST; it is kept if it was set since"),
        expected_dependents: expectedDependents,
      },
      example: "EXAMPLE_KEY",
      tests: ["the name removed.", "expect deleted"],
      effect: "destructive",
      ontology: "secrets",
      sensitive: true,
      routes: ["DELETE /api/vault/:name"],
      async run({ name, expected_updated_at, expected_dependents }, { caller }) {
        const guard = await expectDependents(directory, caller, { secret: name }, expected_dependents);
        return new Change(async (transaction) => {
          const { db } = transaction;
          await guard?.(transaction);
          // A refresh that is under way must not write a login back.
          await vault.excludeWriters(db);
          const deleted = await db
            .deleteFrom("vault")
            .where("name", "in", [name, loginSecret(name)])
            .returning("updated_at")
            .executeTakeFirst();
          if (!deleted)
            throw new GrammarError(
              "not_found",
              `The vault has no ${name}.`,
              "See the names with VAULT_LIST.",
            );
          if (expected_updated_at && expected_updated_at !== deleted.updated_at)
            throw new GrammarError(
              "STALE",
              `${name} has been set again since you saw it.`,
              "Look at it again with VAULT_LIST.",
            );
          return { name, deleted: true };
        });
      },
    }),
    capability({
      key: "VAULT_DERIVE_KEY",
      what: "Give the key that this server derives for a label. It outlasts rotations and restores.",
      whenToUse: "`grammar setup` locks its journal on another computer, so that only the owner opens it.",
      args: { label: z.string().min(1).max(200).describe("what the key is for") },
      example: "a-label",
      tests: ["the key.", "expect key != null"],
      effect: "read",
      ontology: "secrets",
      tier: "deep",
      sensitive: true,
      secret: ["key"],
      access: "owner",
      run: ({ label }) => ({ key: signer.deriveKey(label) }),
    }),
    capability({
      key: "VAULT_KEY_ROTATE",
      what: "Replace the vault key, and encrypt every secret under the new one.",
      whenToUse: "the vault key may have leaked. Back up the new key file afterwards.",
      args: {},
      example: "",
      tests: ["how many secrets were encrypted anew.", "expect resealed >= `0`"],
      effect: "destructive",
      ontology: "secrets",
      tier: "deep",
      sensitive: true,
      reachesOutside: true,
      routes: ["POST /api/keys/vault/rotate"],
      access: "owner",
      run() {
        vault.beginRotation();
        return new Change(async (transaction) => ({ resealed: await vault.reseal(transaction) }));
      },
    }),
  ];
}

export type VaultEntry = { name: string; hosts: string[]; updated_at: string; login?: LoginView };

type LoginView = {
  grant: "client_credentials" | "authorization_code";
  provider: string;
  scope: string | null;
  ended: boolean;
  client_id?: string;
  redirect_uri?: string;
};

type Wanted = { limit?: number; cursor?: string; name?: string };

/** Secrets and logins together, in the order of the names that rows give them. */
async function listSecrets(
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
    client_id,
    // A client that the owner registered must come back to the same address next time.
    redirect_uri: client_id && redirect_uri,
  };
}
